"""torchvision: transforms of both generations, datasets, drawing, operators and models."""

import pytest
import torch
from torchvision import datasets, models, ops, transforms, tv_tensors, utils
from torchvision.transforms import v2

both_generations = pytest.mark.parametrize("generation", [transforms, v2], ids=["v1", "v2"])
BOXES = [[1.0, 2.0, 8.0, 9.0], [2.0, 2.0, 9.0, 9.0], [9.0, 5.0, 14.0, 11.0]]

TRANSFORMS = {
    "Resize": (6,),
    "RandomResizedCrop": (6,),
    "RandomCrop": (6, 2),
    "RandomRotation": (30,),
    "RandomAffine": (20, (0.1, 0.1), (0.8, 1.2), 5),
    "RandomPerspective": (0.4, 1.0),
    "ColorJitter": (0.3, 0.3, 0.3, 0.1),
    "GaussianBlur": (3,),
    "RandomErasing": (1.0,),
    "RandomAdjustSharpness": (2.0, 1.0),
}


@both_generations
@pytest.mark.parametrize("name", TRANSFORMS)
def test_transform(generation, name, agrees):
    image = getattr(generation, name)(*TRANSFORMS[name])(torch.rand(3, 12, 16))
    agrees(shape=image.shape, rows=image.mean((0, 2)), columns=image.mean((0, 1)))


def test_boxes_and_masks_follow_the_image(agrees):
    sample = {
        "image": tv_tensors.Image(torch.randint(256, (3, 12, 16), dtype=torch.uint8)),
        "boxes": tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(12, 16)),
        "mask": tv_tensors.Mask(torch.randint(3, (12, 16), dtype=torch.uint8)),
        "labels": torch.arange(3),
    }
    steps = [v2.RandomHorizontalFlip(1.0), v2.RandomZoomOut(p=1.0), v2.Resize((8, 8)), v2.SanitizeBoundingBoxes()]
    result = v2.Compose(steps)(sample)
    assert [type(each) for each in result.values()] == [type(each) for each in sample.values()]
    agrees(boxes=result["boxes"], canvas=result["boxes"].canvas_size, mask=result["mask"], labels=result["labels"])


@pytest.mark.parametrize("num_workers", [0, 1])
def test_image_folder(num_workers, tmp_path, agrees):
    for index, label in enumerate(["cat", "cat", "dog", "dog"]):
        (tmp_path / label).mkdir(exist_ok=True)
        utils.save_image(torch.rand(3, 10, 10), tmp_path / label / f"{index}.png")
    steps = [transforms.RandomCrop(8), transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.2] * 3)]
    folder = datasets.ImageFolder(tmp_path, transforms.Compose(steps))
    [(images, labels)] = torch.utils.data.DataLoader(folder, 4, shuffle=True, num_workers=num_workers)
    agrees(means=images.mean((2, 3)), labels=labels)


def test_drawing(agrees):
    image = torch.randint(256, (3, 12, 16), dtype=torch.uint8)
    boxed = utils.draw_bounding_boxes(image, torch.tensor(BOXES), colors="red")
    masked = utils.draw_segmentation_masks(image, torch.rand(2, 12, 16) > 0.5, alpha=0.5)
    grid = utils.make_grid([boxed, masked])
    agrees(shape=grid.shape, rows=grid.sum((0, 2)))


def test_box_operators(agrees):
    boxes = torch.tensor(BOXES)
    agrees(
        iou=ops.box_iou(boxes, boxes),
        centres=ops.box_convert(boxes, "xyxy", "cxcywh"),
        loss=ops.complete_box_iou_loss(boxes, boxes.flip(0)),
        from_masks=ops.masks_to_boxes(torch.rand(2, 6, 6) > 0.9),
    )


@pytest.mark.skipif(not torch.nn.__name__.startswith("rushlight"), reason="there is nothing to record")
def test_compiled_operators():
    assert ops.nms(torch.tensor(BOXES), torch.tensor([0.5, 0.9, 0.1]), 0.5).tolist() == [1, 2]
    ramp = torch.arange(16.0).expand(1, 1, 12, 16)
    assert ops.roi_align(ramp, [torch.tensor(BOXES)], 1).flatten().tolist() == pytest.approx([4.5, 5.5, 11.5])


@pytest.mark.parametrize("name", ["shufflenet_v2_x0_5", "squeezenet1_1"])
def test_model(name, agrees):
    model = models.get_model(name, num_classes=3)
    logits = model(torch.randn(4, 3, 64, 64))
    logits.square().sum().backward()
    agrees(logits=logits, gradient=next(model.parameters()).grad.norm(), tolerance=1e-2)
