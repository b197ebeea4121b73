"""What runs beside TVM, in the engine's interpreter: Python 3.8+, the standard library, numpy and tvm only."""
