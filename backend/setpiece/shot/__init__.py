"""Videos and numbered sequences: a camera for every frame, undistorted plates and ST maps."""
