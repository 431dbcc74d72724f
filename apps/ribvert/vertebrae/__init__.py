"""Six landmarks on each vertebral body, and the levels, heights, grades and angles that follow from them."""
