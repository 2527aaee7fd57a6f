"""Makes the head that says why an image looks dark or blurred."""
