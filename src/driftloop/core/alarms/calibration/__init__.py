"""Learns where each series is expected, and how much it varies, from windows that were in control.

`calibrated.Calibration` is the default model, and says how the modules here fit together. `textbook.Textbook` is the
alternative, for monitors that ask for it.
"""
