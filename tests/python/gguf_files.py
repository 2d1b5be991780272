"""GGUF files, as the gguf package writes them."""

import gguf


def _write(writer, tensors, describe):
    describe(writer)
    for name, (data, raw_type) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=raw_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(path, tensors, alignment=None, describe=lambda writer: None, architecture="test"):
    writer = gguf.GGUFWriter(path, architecture)
    if alignment:
        writer.add_custom_alignment(alignment)
    _write(writer, tensors, describe)
    return path


def write_split_gguf(
    path, tensors, most, describe=lambda writer: None, architecture="test", bare_first=False
):
    """Gives the paths of the shards, each of which has at most `most` tensors."""
    writer = gguf.GGUFWriter(
        path, architecture, split_max_tensors=most, small_first_shard=bare_first
    )
    _write(writer, tensors, describe)
    return sorted(path.parent.glob(f"{path.stem}-*-of-*.gguf"))
