"""T5, mT5, BART and mBART as architectures of the packed Transformer, with the same weights, equations and dropout."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from headstart.models.packed.architecture import Architecture, Attention, Block, FeedForward, Function, Stack
from headstart.models.packed.linear import lookup
from headstart.models.packed.norm import rms_norm


def _activation(module: Any) -> Function:
    return torch.relu_ if isinstance(module, torch.nn.ReLU) else module


def _t5_norm(module: Any) -> Function:
    return partial(rms_norm, weight=module.weight, epsilon=module.variance_epsilon)


def _t5_attention(norm: Any, layer: Any) -> Attention:
    return Attention(_t5_norm(norm), layer.q, layer.k, layer.v, layer.o, layer.n_heads, 1.0, layer.dropout)


def _t5_block(layers: Any) -> Block:
    dense = layers[-1].DenseReluDense
    up, gate = (dense.wi, None) if hasattr(dense, "wi") else (dense.wi_0, dense.wi_1)
    return Block(
        _t5_attention(layers[0].layer_norm, layers[0].SelfAttention),
        _t5_attention(layers[1].layer_norm, layers[1].EncDecAttention) if len(layers) == 3 else None,
        FeedForward(
            _t5_norm(layers[-1].layer_norm), up, dense.wo, _activation(dense.act), dense.dropout.p, gate
        ),
    )


def _t5_stack(stack: Any) -> Stack:
    return Stack(
        embed=lambda ids, positions: lookup(stack.embed_tokens, ids),
        blocks=[_t5_block(block.layer) for block in stack.block],
        dropout=stack.dropout.p,
        norm_first=True,
        final_norm=_t5_norm(stack.final_layer_norm),
        final_dropout=stack.dropout.p,
        bias=lambda length: stack.block[0].layer[0].SelfAttention.compute_bias(length, length)[0],
    )


def _t5(model: Any) -> Architecture:
    config = model.config
    scaled = config.model_type == "t5" and getattr(
        config, "scale_decoder_outputs", config.tie_word_embeddings
    )
    return Architecture(
        _t5_stack(model.encoder),
        _t5_stack(model.decoder),
        model.lm_head,
        config.d_model**-0.5 if scaled else 1.0,
    )


def _bart_attention(norm: Any, layer: Any) -> Attention:
    projections = layer.q_proj, layer.k_proj, layer.v_proj, layer.out_proj
    return Attention(norm, *projections, layer.num_heads, layer.scaling, layer.dropout)


def _bart_block(layer: Any) -> Block:
    return Block(
        _bart_attention(layer.self_attn_layer_norm, layer.self_attn),
        _bart_attention(layer.encoder_attn_layer_norm, layer.encoder_attn)
        if hasattr(layer, "encoder_attn")
        else None,
        FeedForward(
            layer.final_layer_norm,
            layer.fc1,
            layer.fc2,
            _activation(layer.activation_fn),
            layer.activation_dropout,
        ),
    )


def _bart_stack(stack: Any, norm_first: bool) -> Stack:
    words, places = stack.embed_tokens, stack.embed_positions

    def embed(ids: Tensor, positions: Tensor) -> Tensor:
        summed = lookup(words, ids) * words.embed_scale + lookup(places, positions + places.offset)
        normalised: Tensor = stack.layernorm_embedding(summed)
        return normalised

    blocks = [_bart_block(layer) for layer in stack.layers]
    return Stack(embed, blocks, stack.dropout, norm_first, stack.layer_norm if norm_first else None)


def _bart(model: Any) -> Architecture:
    norm_first = model.config.model_type == "mbart"
    encoder, decoder = (
        _bart_stack(stack, norm_first) for stack in (model.model.encoder, model.model.decoder)
    )
    return Architecture(encoder, decoder, model.lm_head, logit_bias=model.final_logits_bias[0])


_ARCHITECTURES = {"t5": _t5, "mt5": _t5, "bart": _bart, "mbart": _bart}


def architecture_for(config: Any) -> Callable[[Any], Architecture] | None:
    """Return the function that describes such a model to the packed Transformer.

    Return None where the packed Transformer would not compute exactly what the model's own modules do.
    """
    drops_layers = getattr(config, "encoder_layerdrop", 0) or getattr(config, "decoder_layerdrop", 0)
    return _ARCHITECTURES.get(config.model_type) if config.is_encoder_decoder and not drops_layers else None
