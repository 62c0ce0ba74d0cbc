"""Photos and cameras in; depth, confidence and a Gaussian for each pixel out."""
