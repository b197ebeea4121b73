"""A long layer name is shortened to a piece that finds that layer and no other."""

from passlens.passes.graph.names import short_layers


def test_a_fused_name_gives_its_first_piece_that_no_other_layer_has():
    shortened = {
        "net/act/Relu;net/conv_4/Conv2D;net/conv/Conv2D": "act/Relu",
        "net/conv_4/Conv2D;net/conv_1/BiasAdd": "conv_1/BiasAdd",
        "net/block_1/project/Add;net/conv_4/Conv2D": "block_1/project/Add",
        "net/block_2/project/Add": "block_2/project/Add",
        "a/b;c/d": "a/b;c/d",
        "c/d;a/b;a/b": "c/d;a/b",
        "Identity": "Identity",
    }
    assert short_layers(shortened) == shortened


def test_among_plain_paths_only_the_long_ones_are_shortened():
    usual, long = "/encoder/layer.3/attention/self/query/MatMul", "StatefulPartitionedCall/" * 3 + "dense_{}/MatMul"
    assert short_layers([usual, long.format(1), long.format(2)]) == {
        usual: usual,
        long.format(1): "dense_1/MatMul",
        long.format(2): "dense_2/MatMul",
    }
