"""Measures treadle against llama.cpp and ik_llama.cpp."""
