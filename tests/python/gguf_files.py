"""GGUF files, as the gguf package writes them."""

import gguf


def write_gguf(path, tensors, alignment=None, describe=lambda writer: None, architecture="test"):
    writer = gguf.GGUFWriter(path, architecture)
    if alignment:
        writer.add_custom_alignment(alignment)
    describe(writer)
    for name, (data, raw_type) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=raw_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
