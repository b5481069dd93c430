"""TensorFlow's protocol buffers, and the files made of them, without TensorFlow."""
