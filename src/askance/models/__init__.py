"""Encoders and answerers: the only code that knows a runtime, a device or the model hub."""
