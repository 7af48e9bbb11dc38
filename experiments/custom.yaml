# Your own files: data.train=T.json data.val=V.json data.features=F.h5
# Unless trainer.max_epochs is given, the size of the training set decides it.
name: custom
