const MOST_CUES = 2; // at a time, or overlapping events would cover the picture
const video = document.querySelector("video");
const timeline = document.querySelector("#timeline");
const missing = document.querySelector("#missing");
const bars = timeline.querySelectorAll("button");
const captions = video.addTextTrack("captions", "Events");
let clicked;

const events = [...document.querySelectorAll("li button")].map((row, index) => {
  const [start, end] = [Number(row.dataset.start), Number(row.dataset.end)];
  // A cue's text is markup, so it is given the sentence in its escaped form.
  const text = row.querySelector("span").innerHTML;
  return { row, bar: bars[index], start, end, cue: new VTTCue(start, end, text) };
});

captions.mode = "showing";
for (const event of events) {
  event.row.onclick = event.bar.onclick = (click) => {
    click.stopPropagation();
    clicked = event;
    video.currentTime = event.start;
    // Playing from the end would start again. `update` says why a video cannot be played.
    if (!(event.start >= video.duration)) video.play().catch(() => {});
    update(event);
  };
}

timeline.onclick = (click) => {
  const duration = timeline.style.getPropertyValue("--duration");
  const along = click.clientX - timeline.getBoundingClientRect().left;
  video.currentTime = (duration * along) / timeline.clientWidth;
};

missing.querySelector("input").onchange = ({ target }) => {
  if (target.files.length) video.src = URL.createObjectURL(target.files[0]);
};

function trouble() {
  if (video.error) return "The video has moved, or this browser cannot play its format. Choose it:";
  if (!video.readyState || (video.seekable.length && video.seekable.end(0))) return "";
  return (
    "The browser cannot seek in this video, so events play from 0:00. Some servers cause this, " +
    "such as Python's built-in one. Open the page as a file, or choose the video:"
  );
}

// Show the state of the video, and bring the `wanted` event into view, or else one that has begun.
function update(wanted) {
  missing.querySelector("output").value = trouble();
  missing.hidden = !trouble();
  if (Number.isFinite(video.duration)) timeline.style.setProperty("--duration", video.duration);
  timeline.style.setProperty("--now", video.currentTime);
  const now = video.currentTime + 0.001; // a seek may land a hair before its target
  const active = events.filter(({ start, end }) => start <= now && now < end);
  wanted ??= active.findLast(({ row }) => !row.classList.contains("active"));
  const cued = active.toSorted((a, b) => (a === clicked) - (b === clicked)).slice(-MOST_CUES);
  for (const event of events) {
    const on = active.includes(event);
    for (const node of [event.row, event.bar]) node.classList.toggle("active", on);
    event.row.classList.toggle("late", event.start >= video.duration);
    const crowded = on && !cued.includes(event);
    if (crowded && event.cue.track) captions.removeCue(event.cue);
    if (!crowded && !event.cue.track) captions.addCue(event.cue);
  }
  for (const node of [wanted?.row, wanted?.bar]) node?.scrollIntoView({ block: "nearest" });
}
for (const type of ["loadedmetadata", "durationchange", "error", "seeking", "timeupdate"]) {
  video.addEventListener(type, () => update());
}
captions.oncuechange = () => update();
update();
