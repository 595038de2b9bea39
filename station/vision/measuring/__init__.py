"""Finding edges, circles, outlines and blobs in a region, to a fraction of a pixel.

A point is a complex number here: x is its real part, and y is its imaginary part.
"""
