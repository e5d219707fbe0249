#!/usr/bin/env python3
"""Let models complete the labels of photos, or label a video, for training from photos.

    label_photos.py FOLDER OUT.json     FOLDER has instances.json and images/
    label_photos.py VIDEO OUT.jsonl [--every N] [--only CLASS]

DETR adds the objects that a photo's labels lack, and SAM 2 outlines each box. Photos
marked "complete" stay as they are. What is added is marked "model_labelled".
It needs torch, transformers, timm and opencv-python-headless.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert, box_iou, nms
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model

PERSON = 1  # among COCO's categories
CONFIDENCE = 0.8
DETECTOR_HEIGHT = 384
OUTLINER = "facebook/sam2.1-hiera-tiny"
OUTLINER_SIDE = 384  # it was made for 1024, which takes seven times as long
LEAST_OUTLINED = 24  # pixels, of a box's longer side
Record = dict[str, Any]


def as_input(picture: np.ndarray, width: int, height: int) -> Tensor:
    resized = cv2.resize(picture, (width, height), interpolation=cv2.INTER_CUBIC)[..., ::-1] / 255
    normalised = (resized - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.from_numpy(normalised).float()[None].permute(0, 3, 1, 2)


def corners(boxes: list[list[float]]) -> Tensor:
    return box_convert(torch.tensor(boxes).float().reshape(-1, 4), "xywh", "xyxy")


class Detector:
    def __init__(self) -> None:
        self.model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()

    def find(self, picture: np.ndarray) -> list[Record]:
        """Confident objects, by COCO's category numbers."""
        height, width = picture.shape[:2]
        pixels = as_input(picture, DETECTOR_HEIGHT * width // height, DETECTOR_HEIGHT)
        found = self.model(pixel_values=pixels)
        beliefs = found.logits[0].softmax(1)
        scores, categories = 1 - beliefs[:, -1], beliefs[:, :-1].argmax(1)
        boxes = box_convert(found.pred_boxes[0], "cxcywh", "xyxy")
        boxes = boxes.clamp(0, 1) * torch.tensor([width, height] * 2)
        return [
            {
                "category_id": int(categories[i]),
                "bbox": [round(x, 1) for x in box_convert(boxes[i], "xyxy", "xywh").tolist()],
                "score": round(float(scores[i]), 3),
            }
            for i in nms(boxes, scores, 0.7)
            if scores[i] >= CONFIDENCE
        ]


class Outliner:
    def __init__(self) -> None:
        config = Sam2Config.from_pretrained(OUTLINER)
        config.prompt_encoder_config.image_size = OUTLINER_SIDE
        config.vision_config.backbone_feature_sizes = [[OUTLINER_SIDE // s] * 2 for s in (4, 8, 16)]
        self.model = Sam2Model.from_pretrained(OUTLINER, config=config).eval()

    def outline(self, picture: np.ndarray, marks: list[Record]) -> None:
        """Gives each mark a segmentation, unless what is found does not fit its box."""
        height, width = picture.shape[:2]
        pixels = as_input(picture, OUTLINER_SIDE, OUTLINER_SIDE)
        boxes = corners([mark["bbox"] for mark in marks])
        masks = self.model(
            pixel_values=pixels,
            input_boxes=(boxes * OUTLINER_SIDE / torch.tensor([width, height] * 2))[None],
            multimask_output=False,
        ).pred_masks[0, :, 0]
        for mark, box, logits in zip(marks, boxes, masks.numpy(), strict=True):
            mask = (cv2.resize(logits, (width, height)) > 0).astype(np.uint8)
            contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
            if not contours:
                continue
            polygon = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 1, True)
            fit = box_iou(corners([list(cv2.boundingRect(polygon))]), box[None])
            if len(polygon) > 2 and fit > 0.75:
                mark["segmentation"] = [(polygon.ravel() + 0.5).tolist()]
                mark["model_outlined"] = True


def is_among(found: Record, marks: list[Record]) -> bool:
    """A car and a truck in one place are one object, but a rider and a motorcycle are two."""
    is_person = found["category_id"] == PERSON
    alike = [mark["bbox"] for mark in marks if (mark["category_id"] == PERSON) == is_person]
    return bool((box_iou(corners([found["bbox"]]), corners(alike)) > 0.5).any())


def complete_folder(folder: Path, output: Path) -> None:
    coco = json.loads((folder / "instances.json").read_text())
    marks_of: dict[int, list[Record]] = {image["id"]: [] for image in coco["images"]}
    for mark in coco["annotations"]:
        marks_of[mark["image_id"]].append(mark)
    next_id = 1 + max((mark["id"] for mark in coco["annotations"]), default=0)
    detector, outliner = Detector(), Outliner()
    for image in (image for image in coco["images"] if not image.get("complete")):
        picture = cv2.imread(str(folder / "images" / image["file_name"]))
        if picture is None:
            raise SystemExit(f"cannot read the photo {image['file_name']} in {folder / 'images'}")
        marks = marks_of[image["id"]]
        for found in detector.find(picture):
            if not is_among(found, [mark for mark in marks if not mark.get("model_labelled")]):
                found |= {"id": next_id, "image_id": image["id"], "model_labelled": True}
                marks.append(found)
                next_id += 1
        bare = [
            m for m in marks if not m.get("segmentation") and max(m["bbox"][2:]) >= LEAST_OUTLINED
        ]
        if bare:
            outliner.outline(picture, bare)
    coco["annotations"] = [mark for marks in marks_of.values() for mark in marks]
    output.write_text(json.dumps(coco))


def label_video(path: Path, output: Path, every: int, only: str | None) -> None:
    video, detector, lines, index = cv2.VideoCapture(str(path)), Detector(), [], 0
    names = detector.model.config.id2label
    while (picture := video.read()[1]) is not None:
        index += 1
        if index % every == 0:
            boxes = [
                dict(zip("xywh", found["bbox"], strict=True))
                | {"class": only or names[found["category_id"]], "score": found["score"]}
                for found in detector.find(picture)
            ]
            t = round(video.get(cv2.CAP_PROP_POS_MSEC) * 1000)
            if boxes or not only:
                lines.append(json.dumps({"t": t, "boxes": boxes}) + "\n")
    output.write_text("".join(lines))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--every", type=int, default=5, help="label every Nth frame of a video")
    parser.add_argument(
        "--only", help="the class of all that is found in a video; frames with nothing are left out"
    )
    arguments = parser.parse_args()
    if arguments.input.is_dir():
        complete_folder(arguments.input, arguments.output)
    else:
        label_video(arguments.input, arguments.output, arguments.every, arguments.only)


if __name__ == "__main__":
    main()
