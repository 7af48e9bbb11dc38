import tiny
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from densecap.data.batches import Batches, Schedule


def test_the_training_step_is_one_graph_that_never_recompiles():
    schedule = Schedule(clips=3, batch_size=2, seed=0)
    keys = [key for epoch in range(4) for key in schedule.keys(epoch)]
    batches = Batches(tiny.EXAMPLES, tiny.FixedRows(), crop=0.5, jitter=0.1)
    assert len({batches[key].captions.by_event.cells.shape for key in keys}) > 1
    fixed = batches.in_one_shape(iter(keys))

    model, counter = tiny.model(), CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(model.forward, backend=counter, fullgraph=True, dynamic=False)
    for key in keys:
        losses = compiled(fixed[key])
        sum(losses.values()).backward()
        torch.testing.assert_close(losses, model(batches[key]))
    assert counter.frame_count == 1
