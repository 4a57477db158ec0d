"""What is measured of one case and class: overlaps, surfaces and lesions."""
