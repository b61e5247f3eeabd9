"""Every kind, family and method at three sizes, through each interface."""
