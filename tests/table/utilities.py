from . import exempt

exempt("""
    broadcast_shapes can_cast promote_types result_type from_numpy is_tensor is_complex is_floating_point numel
    get_default_dtype set_default_dtype get_num_threads set_num_threads set_printoptions
    manual_seed seed initial_seed get_rng_state set_rng_state
    is_grad_enabled is_inference_mode_enabled is_anomaly_enabled vmap
    Tensor.size Tensor.dim Tensor.stride Tensor.storage_offset Tensor.data_ptr Tensor.is_contiguous Tensor.element_size
    Tensor.item Tensor.tolist Tensor.numpy Tensor.cuda Tensor.resize_ resize_as_ Tensor.dim_order is_same_size
    save load alias add_safe_globals clear_safe_globals get_safe_globals safe_globals
    Tensor.untyped_storage Tensor.storage Tensor.set_ Tensor.is_set_to
    Tensor.backward Tensor.requires_grad_ Tensor.retain_grad Tensor.register_hook
    Tensor.register_post_accumulate_grad_hook
""")
