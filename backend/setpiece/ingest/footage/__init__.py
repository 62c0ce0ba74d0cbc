"""Videos and numbered sequences, frame by frame."""
