"""Region images, the shapes that are drawn on them, and the matrices that place them in the frame."""
