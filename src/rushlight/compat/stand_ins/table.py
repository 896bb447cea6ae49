"""Every stand-in module: its path, its docstring and its members.

A member is a constant, a lambda, or one of the kinds in `rows.py`: `nothing` does nothing, `never` answers False and
`as_written` returns its argument. Add a name only when a program needs it, since packages probe with `hasattr`.
"""

import typing
from datetime import timedelta
from types import SimpleNamespace

# Import nothing else of rushlight's here: `core/lazy.py` loads the table while it holds up all other imports.
from .rows import (
    as_written,
    defined_in,
    empty_class,
    never,
    nothing,
    other_paths,
    refuses,
    refuses_instances,
    row,
    same_as,
)

# fmt: off

# Devices

NO_GPU = "rushlight runs on the CPU alone; put this line under `if torch.cuda.is_available():`"
_NO_ACCELERATOR = NO_GPU.replace("cuda", "accelerator")
_NO_DEVICE = {"device_count empty_cache is_available synchronize": same_as("cuda")}

row("cuda", "There is no GPU: questions get their answers, housekeeping does nothing, and the rest raises.", {
    "is_available is_initialized is_current_stream_capturing": never,
    "manual_seed manual_seed_all seed seed_all set_rng_state_all": nothing,
    "synchronize empty_cache ipc_collect reset_peak_memory_stats reset_max_memory_allocated": nothing,
    "device_count": lambda: 0,
    "is_bf16_supported": lambda including_emulation=True: False,
    "memory_allocated max_memory_allocated memory_reserved max_memory_reserved": lambda device=None: 0,
    "get_rng_state_all": lambda: [],  # noqa: PIE807
    "OutOfMemoryError": same_as("core.dispatch"),
    "device set_device stream": defined_in("cuda"),
    "HalfTensor FloatTensor DoubleTensor ByteTensor IntTensor LongTensor BoolTensor": defined_in("cuda"),
    "Event Stream StreamContext CUDAGraph graph": refuses_instances(NO_GPU, RuntimeError),
    "current_device get_device_name get_device_capability get_device_properties": refuses(NO_GPU, RuntimeError),
    "current_stream mem_get_info memory_summary get_rng_state set_rng_state": refuses(NO_GPU, RuntimeError),
})
row("cuda.amp", '`amp` for "cuda", where older programs find it.', {
    "autocast GradScaler": defined_in("amp"),
    "custom_fwd custom_bwd": same_as("amp"),
})
row("mps", "There is no MPS device.", {**_NO_DEVICE, "manual_seed": nothing})
row("xpu", "There is no XPU device.", {
    **_NO_DEVICE,
    "manual_seed manual_seed_all": nothing,
    "is_current_stream_capturing": never,
})
row("accelerator", "There is no accelerator of any kind.", {
    **_NO_DEVICE,
    "current_accelerator": lambda check_available=False: None,
    "current_device_index set_device_index": refuses(_NO_ACCELERATOR, RuntimeError),
})
row("cpu", "The CPU, for programs that treat every kind of device alike.", {
    "is_available": lambda: True,
    "device_count": lambda: 1,
    "current_device": lambda: "cpu",
    "set_device synchronize": nothing,
    "_autocast": defined_in("amp"),  # the name that pickles have for `cpu.amp.autocast`
})
row("cpu.amp", '`amp` for "cpu".', {
    "autocast": same_as("cpu", "_autocast"),
    "GradScaler": same_as("compat.stand_ins.amp", "cpu_scaler"),
})

# The build

_UNUSED = "Flags for a library that rushlight does not use."
_ABSENT = {"is_available is_built": never}

row("backends", "The libraries that PyTorch can be built on. rushlight uses none, so their flags change nothing.", {
    "_flags": defined_in("backends"),  # the name that pickles have for `flags` and `sdp_kernel`
})
row("backends.cuda", _UNUSED, {
    **_ABSENT,
    "enable_flash_sdp enable_mem_efficient_sdp enable_math_sdp enable_cudnn_sdp": nothing,
    "sdp_kernel": same_as("backends", "_flags"),
    "matmul": SimpleNamespace(
        allow_tf32=False, fp32_precision="none", allow_fp16_reduced_precision_reduction=True,
        allow_bf16_reduced_precision_reduction=True,
    ),
})
row("backends.cpu", "What the kernels can use.", {"get_cpu_capability": defined_in("backends")})
row("backends.cudnn", _UNUSED, {
    **_ABSENT,
    "enabled allow_tf32": True,
    "benchmark deterministic": False,
    "fp32_precision": "none",
    "conv": SimpleNamespace(fp32_precision="tf32"),
    "rnn": SimpleNamespace(fp32_precision="tf32"),
    "version": nothing,
    "flags": same_as("backends", "_flags"),
})
row("backends.mkldnn", _UNUSED, {
    **_ABSENT,
    "enabled": True,
    "deterministic": False,
    "flags": same_as("backends", "_flags"),
})
row("backends.quantized", "There is one int8 kernel, whichever `engine` is set.", {
    "engine": "none",
    "supported_engines": ["none"],
})
row("backends.mkl", _UNUSED, _ABSENT)
row("backends.mps", _UNUSED, _ABSENT)
row("backends.openmp", _UNUSED, _ABSENT)
row("version", "What this build of the PyTorch API comes with: no accelerator.", {
    "__version__": same_as("compat.aliasing", "PYTORCH_VERSION"),
    "cuda hip rocm xpu": None,
    "debug": False,
    "git_version": "unknown",
})
row("__config__", "How this build was made.", {"show": lambda: "rushlight, on NumPy: USE_CUDA=OFF, USE_MKL=OFF"})
row("torch_version", "The class of `torch.__version__`.", {"TorchVersion": same_as("compat.torch_version")})
row("_C._nn", "Another path to the layers' functions.", {"_parse_to": same_as("compat.private")}, also="nn.functional")
row("_C", "The few names of PyTorch's C++ module that pure-Python packages reach for.", {
    "_log_api_usage_once _get_tracing_state _jit_set_profiling_mode _jit_set_profiling_executor": nothing,
    "_disabled_torch_function_impl": same_as("core.overriding", "disabled_torch_function"),
    "DisableTorchFunction DisableTorchFunctionSubclass": same_as("core.overriding"),
    "_get_default_device": lambda: "cpu",
    "_get_privateuse1_backend_name": lambda: "privateuseone",
    "DispatchKey DispatchKeySet _ExcludeDispatchKeyGuard _AutoDispatchBelowAutograd": defined_in("dispatch"),
    "_TensorMeta": type,
    "Graph Value": empty_class,
})
row("_ops", "The classes of what is in `ops`.", {"OpOverload OpOverloadPacket": same_as("library._operator")})
row("_custom_ops", "The forerunner of `library`, which packages still import.", needs_import=True)
row("utils._python_dispatch", "Modes of `__torch_dispatch__`, which rushlight lacks.", {
    "is_traceable_wrapper_subclass": lambda t: False,
    "TorchDispatchMode": refuses_instances("rushlight has no dispatcher to intercept; use a TorchFunctionMode"),
})
row("_subclasses", "The compiler's tensors without values. Here the meta device serves.", {"FakeTensor": empty_class})
other_paths("_subclasses", "fake_tensor")

# Compilers and exporters

_OPTIONS = "Any option may be set, and none changes anything."

row("compiler", "`compile`, and hints for PyTorch's compiler. Here the Python always runs, so few are needed.", {
    "compile disable": same_as("_compile.compiled"),
    "allow_in_graph assume_constant_result": as_written,
    "is_compiling is_exporting": same_as("compat.eager", "is_exporting"),
    "is_dynamo_compiling": never,
    "list_backends": lambda exclude_tags=(): ["inductor"],
    "reset cudagraph_mark_step_begin": nothing,
})
row("_dynamo", "Where older programs find `compiler`.", {
    "allow_in_graph assume_constant_result disable is_compiling list_backends reset": same_as("compiler"),
    "graph_break mark_dynamic maybe_mark_dynamic mark_static mark_static_address": nothing,
    "is_dynamo_supported": lambda: True,
    "OptimizedModule": empty_class,
})
row("_dynamo.testing", "For packages' tests.", {
    "CompileCounter": refuses_instances("`compile` hands no fx graphs to a backend; set RUSHLIGHT_EXPLAIN=1"),
}, needs_import=True)
row("_dynamo.config", _OPTIONS)
row("_dynamo.eval_frame", "Another path to `OptimizedModule`.", {"OptimizedModule": same_as("_dynamo")})
row("_dynamo.utils", "PyTorch's compiler is absent.", {"is_compile_supported": lambda device_type: False})
row("_dynamo._trace_wrapped_higher_order_op", "A help for `flex_attention`.", {
    "TransformGetItemToIndex": defined_in("dispatch"),
})
row("_higher_order_ops", "Control flow for PyTorch's compiler, which rushlight lacks.", needs_import=True)
row("_higher_order_ops.associative_scan", "A parallel scan, which rushlight lacks.", {
    "associative_scan": refuses("rushlight has no general scan; write a loop, or use cumsum or cumprod"),
}, needs_import=True)
row("_inductor", "Where programs tune PyTorch's compiler.", {"cudagraph_mark_step_begin": nothing})
row("_inductor.config", _OPTIONS, {"triton": SimpleNamespace(), "cpp": SimpleNamespace()})
row("jit", "TorchScript's interface without its compiler: scripted and traced code runs as the Python that it is.", {
    "script script_method script_if_tracing trace trace_module freeze optimize_for_inference": as_written,
    "export ignore unused interface _overload _overload_method _script_if_tracing": as_written,
    "is_scripting is_tracing": never,
    "annotate": lambda the_type, the_value: the_value,
    "Attribute": lambda value, type: value,
    "Final": typing.Final,
    "ScriptFunction": empty_class,
    "ScriptModule RecursiveScriptModule TracerWarning Future fork wait": defined_in("jit"),
    "save": refuses("rushlight cannot write TorchScript; use save(model.state_dict(), path)"),
    "load": refuses(
        "rushlight cannot run TorchScript; "
        "save the model's state_dict() in PyTorch, and load that into its Python class"
    ),
})
row("jit.annotations", "The types that scripted code is annotated with.", {
    **{name: getattr(typing, name) for name in ("Any", "Dict", "List", "Optional", "Tuple")},
    "BroadcastingList1 BroadcastingList2 BroadcastingList3": same_as("compat.stand_ins.jit", "BroadcastingList"),
})
row("_jit_internal", "Marks for TorchScript, which rushlight lacks.", {
    "_copy_to_script_wrapper": as_written,
}, needs_import=True)

_NO_GRAPHS = "rushlight builds no graphs; for a layer's output, use a forward hook"

row("fx", "Marks for PyTorch's symbolic tracer, which rushlight lacks.", {
    "wrap": as_written,
    "Node Proxy": empty_class,
    "Graph GraphModule Tracer": refuses_instances(_NO_GRAPHS),
    "symbolic_trace": refuses(_NO_GRAPHS),
})
row("fx.graph_module", "Another path to `GraphModule`.", {
    "GraphModule": same_as("fx"),
    "_CodeOnlyModule": refuses_instances(_NO_GRAPHS),
    "_copy_attr": refuses(_NO_GRAPHS),
    "_USER_PRESERVED_ATTRIBUTES_KEY": "_user_preserved_attributes",
})
row("fx.node", "Another path to `Node`.", {"Node": same_as("fx"), "Argument Target": object})
other_paths("fx", "proxy")
row("onnx", "ONNX export, which rushlight lacks.", {
    "is_in_onnx_export": never,
    "register_custom_op_symbolic": nothing,
    "export": refuses("rushlight cannot write ONNX; save the state_dict(), and export the model in PyTorch"),
})
row("onnx.symbolic_helper", "For export rules, which never run.", {"parse_args": lambda *kinds: lambda rule: rule})
row("onnx.symbolic_opset11", "For rules of export, which never run.")
row("utils.cpp_extension", "Operators in C++ or CUDA, which rushlight cannot build.", {
    "load": refuses("rushlight has no C++ interface; write the operator in Python, with library.custom_op"),
}, needs_import=True)
row("ao", "The path to `quantization` and the quantized layers.")
row("ao.quantization", "Int8 weights for linear layers. There is no static quantization, and none in training.", {
    "quantize_dynamic default_dynamic_qconfig per_channel_dynamic_qconfig": same_as("_quantization.convert"),
    "QuantStub DeQuantStub": defined_in("stubs"),
})
row("quantization", "The older name of `ao.quantization`.", also="ao.quantization")
row("ao.nn", "The path to `quantized`.")
row("ao.nn.quantized", "The path to `dynamic`. There are no layers for quantized inputs.")
row("ao.nn.quantized.dynamic", "The one layer with int8 weights: `Linear`.", {
    "Linear": same_as("_quantization.linear"),
})
row("nn.quantized", "The older name of `ao.nn.quantized`.")
row("nn.quantized.dynamic", "The older name of `ao.nn.quantized.dynamic`.", also="ao.nn.quantized.dynamic")
row("nn.attention.flex_attention", "Attention from compiled score functions, which rushlight lacks.", {
    "AuxRequest BlockMask": empty_class,
    "_DEFAULT_SPARSE_BLOCK_SIZE": 128,
    "flex_attention create_block_mask": refuses(
        "rushlight compiles no attention kernels; pass a mask to scaled_dot_product_attention"
    ),
}, needs_import=True)

# Data

row("utils.data.datapipes", "DataPipes, which rushlight lacks.", needs_import=True)
row("utils.data.datapipes.iter", "The path to `combinatorics`.")
row("utils.data.datapipes.iter.combinatorics", "What accelerate tells apart from other iterable datasets.", {
    "ShufflerIterDataPipe": refuses_instances("rushlight has no DataPipes; shuffle in an IterableDataset"),
})

# Profiles and logs

row("autograd.profiler", "The older interface of `profiler`.", {
    "profile": same_as("profiler._older"),
    "record_function": same_as("profiler"),
    "EventList FunctionEvent FunctionEventAvg": same_as("profiler._events"),
    "emit_nvtx": refuses_instances("rushlight runs on the CPU alone; use profiler.profile"),
})

# Distributed training

_NO_SHARDS = "rushlight does not shard models; use DistributedDataParallel"

row("distributed.algorithms", "Training on uneven inputs, which rushlight lacks.", {
    "Join": refuses_instances("rushlight cannot let a rank stop early; give all equal shares with DistributedSampler"),
}, needs_import=True)
row("distributed.elastic", "What scripts for torchrun use.", needs_import=True)
row("distributed.elastic.multiprocessing", "The path to `errors`.")
row("distributed.elastic.multiprocessing.errors", "A rank's traceback is printed unasked.", {"record": as_written})
row("distributed.fsdp", "Models that are spread over ranks, which rushlight lacks.", {
    "FullyShardedDataParallel FSDPModule CPUOffloadPolicy MixedPrecisionPolicy": refuses_instances(_NO_SHARDS),
    "CPUOffload ShardingStrategy": refuses_instances(_NO_SHARDS),
    "fully_shard": refuses(_NO_SHARDS),
}, needs_import=True)
row("distributed.fsdp.wrap", "Where to cut a model into shards, which rushlight lacks.", {
    "transformer_auto_wrap_policy": refuses(_NO_SHARDS),
})
row("distributed.algorithms.ddp_comm_hooks", "The path to `post_localSGD_hook`.", needs_import=True)
row("distributed.algorithms.ddp_comm_hooks.post_localSGD_hook", "Local SGD, which rushlight lacks.", {
    "PostLocalSGDState": refuses_instances("rushlight averages gradients at each step; use no_sync to skip some"),
}, needs_import=True)
row("_C._distributed_c10d", "For annotations.", {"Reducer": same_as("nn.parallel.distributed", "_Reducer")})
row("distributed._composable", "The path to `fsdp`.", needs_import=True)
row("distributed._composable.fsdp", "An older path to `fully_shard`.", {"fully_shard": same_as("distributed.fsdp")})
row("distributed._functional_collectives", "Collectives for PyTorch's compiler, which rushlight lacks.", {
    "all_to_all_single_autograd wait_tensor": refuses("rushlight lacks it; use distributed.nn.functional"),
}, needs_import=True)
row("distributed.rpc", "Remote calls, which rushlight lacks.", {"is_available": never}, needs_import=True)
row("distributed.constants", "Defaults.", {"default_pg_timeout": timedelta(minutes=30)})
row("distributed.device_mesh", "Grids of ranks, which rushlight lacks.", {
    "DeviceMesh": refuses_instances(_NO_SHARDS),
    "init_device_mesh": refuses(_NO_SHARDS),
})
row("distributed.tensor", "Tensors that are spread over ranks, which rushlight lacks.", {
    "DTensor": refuses_instances("rushlight does not shard tensors; use DistributedDataParallel"),
    "distribute_tensor": refuses(_NO_SHARDS),
    "Partial Placement Replicate Shard": defined_in("placements"),
}, needs_import=True)
row("distributed.tensor._utils", "For `DTensor`.", {"compute_local_shape_and_global_offset": refuses(_NO_SHARDS)})
row("distributed.tensor.placement_types", "Another path to the placements.", {
    "Partial Placement Replicate Shard": same_as("distributed.tensor"),
    "_StridedShard": refuses_instances(_NO_SHARDS),
})

# Other paths to what rushlight has

row("functional", "Another path to some operators. The layers are in `nn.functional`.", {
    "Tensor atleast_1d atleast_2d atleast_3d block_diag broadcast_shapes broadcast_tensors cartesian_prod": same_as(""),
    "cdist einsum istft meshgrid norm split stft tensordot unique unique_consecutive unravel_index": same_as(""),
}, needs_import=True)
row("utils.model_zoo", "The older name of a download.", {
    "load_url": same_as("hub", "load_state_dict_from_url"),
    "tqdm": same_as("hub"),
})
row("_tensor", "Another path to `Tensor`.", {"Tensor": same_as(""), "_rebuild_from_type_v2": same_as("_utils")})
row("_tensor_str", "Printing.", {
    "printoptions": same_as("core.printing"),
    "PRINT_OPTS _add_suffixes _str_intern _tensor_str": same_as("compat.stand_ins.printing"),
})
row("nn.utils.stateless", "The older name of `func.functional_call`.", {
    "functional_call": same_as("compat.private"),
    "_reparametrize_module": same_as("func.modules"),
})
row("nn.parallel.scatter_gather", "Spreading a batch over GPUs.", {"scatter gather": refuses(NO_GPU, RuntimeError)})
row("utils._foreach_utils", "For packages' optimizers.", {
    "_group_tensors_by_device_and_dtype": same_as("optim.optimizer"),
}, needs_import=True)
row("amp.autocast_mode", "Another path to the names of `amp`.", {"_cast": defined_in("amp")}, also="amp")
other_paths("amp", "grad_scaler")
other_paths("cuda.amp", "autocast_mode grad_scaler")
other_paths("distributed", "distributed_c10d")
other_paths("distributed.algorithms", "join")
other_paths("distributed.fsdp", "fully_sharded_data_parallel")
other_paths("distributions", """
    bernoulli beta binomial categorical cauchy chi2 continuous_bernoulli dirichlet exp_family exponential
    fishersnedecor gamma generalized_pareto geometric gumbel half_cauchy half_normal independent inverse_gamma
    kumaraswamy laplace lkj_cholesky log_normal logistic_normal lowrank_multivariate_normal mixture_same_family
    multinomial multivariate_normal negative_binomial normal one_hot_categorical pareto poisson relaxed_bernoulli
    relaxed_categorical studentT transformed_distribution uniform von_mises weibull wishart
""")
other_paths("multiprocessing", "spawn")
other_paths("nn.utils", "spectral_norm weight_norm")
other_paths("optim", "adadelta adagrad adamax adamw asgd nadam radam rmsprop rprop")
