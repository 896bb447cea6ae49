"""The members of `ao.quantization`."""

from ...nn import Identity


class QuantStub(Identity):
    """Marks where a quantized model would convert its input. It passes the input on."""


class DeQuantStub(Identity):
    """Marks where a quantized model would convert its output. It passes the input on."""
