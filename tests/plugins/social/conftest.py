from society import long_strides

__all__ = ["long_strides"]
