"""Reading and writing matrices as Matrix Market and .npz files."""
