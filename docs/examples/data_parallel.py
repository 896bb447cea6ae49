"""Train one model on several ranks: `mpiexec -n 2 rushlight run docs/examples/data_parallel.py`."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

BATCH = 64  # over all ranks together

dist.init_process_group("gloo")
torch.manual_seed(0)
points = torch.randn(2048, 2)
dataset = TensorDataset(points, (points.norm(dim=1) > 1.2).long())
sampler = DistributedSampler(dataset)
loader = DataLoader(dataset, BATCH // dist.get_world_size(), sampler=sampler)

model = DistributedDataParallel(nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 2)))
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

for epoch in range(5):
    sampler.set_epoch(epoch)
    total = torch.zeros(())
    for inputs, labels in loader:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), labels)
        loss.backward()  # ends by averaging the gradients of all ranks
        optimizer.step()
        total += loss.detach()
    dist.all_reduce(total, dist.ReduceOp.AVG)
    if dist.get_rank() == 0:
        print(f"epoch {epoch}: loss {total / len(loader):.4f}")

dist.destroy_process_group()
