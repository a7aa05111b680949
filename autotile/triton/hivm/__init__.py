"""HIVM, the last stage of the vendor's compiler that runs without CANN, as a launch."""
