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
    quantize_per_tensor quantize_per_channel dequantize int_repr q_scale q_zero_point q_per_channel_scales
    q_per_channel_zero_points q_per_channel_axis Tensor.qscheme Tensor.to_padded_tensor
    Tensor.has_names Tensor.rename Tensor.rename_ Tensor.refine_names Tensor.align_to Tensor.align_as
    sparse_coo_tensor Tensor.to_sparse Tensor.to_dense Tensor.coalesce Tensor.is_coalesced Tensor.indices Tensor.values
    Tensor.sparse_dim Tensor.dense_dim Tensor.sparse_mask sparse_csr_tensor sparse_csc_tensor sparse_compressed_tensor
    Tensor.to_sparse_csr Tensor.to_sparse_csc Tensor.crow_indices Tensor.col_indices Tensor.ccol_indices
    Tensor.row_indices
    Tensor.backward Tensor.requires_grad_ Tensor.retain_grad Tensor.register_hook
    Tensor.register_post_accumulate_grad_hook
    is_inference
    compile from_dlpack to_dlpack typename get_device is_signed Tensor.new Tensor.as_subclass Tensor.pin_memory
    Tensor.is_pinned Tensor.share_memory_ Tensor.is_shared get_default_device set_default_device
    get_device_module clear_autocast_cache is_autocast_cache_enabled set_autocast_cache_enabled
    set_autocast_dtype set_autocast_enabled
    get_autocast_dtype is_autocast_enabled is_autocast_cpu_enabled get_num_interop_threads set_num_interop_threads
    get_autocast_cpu_dtype get_autocast_gpu_dtype is_storage set_default_tensor_type set_flush_denormal
    get_float32_matmul_precision set_float32_matmul_precision use_deterministic_algorithms
    are_deterministic_algorithms_enabled is_deterministic_algorithms_warn_only_enabled
    get_deterministic_debug_mode set_deterministic_debug_mode
    dropout dropout_ alpha_dropout embedding layer_norm group_norm batch_norm instance_norm
""")
