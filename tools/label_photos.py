#!/usr/bin/env python3
"""Let models complete the labels of photos, or label a video, for training from photos.

    label_photos.py FOLDER OUT.json     FOLDER has instances.json and images/
    label_photos.py VIDEO OUT.jsonl [--every N] [--only CLASS]

DETR adds the objects that a photo's labels lack, and Segment Anything outlines each box. Photos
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
from transformers import DetrForObjectDetection, SamModel

CONFIDENCE = 0.8
DETECTOR_HEIGHT = 448
OUTLINER_SIDE = 448  # Segment Anything was made for 1024, which takes five times as long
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
        with torch.autocast("cpu", torch.bfloat16):
            hidden = self.model.model(pixel_values=pixels).last_hidden_state[0].float()
        beliefs = self.model.class_labels_classifier(hidden).softmax(1)
        scores, categories = 1 - beliefs[:, -1], beliefs[:, :-1].argmax(1)
        boxes = box_convert(self.model.bbox_predictor(hidden).sigmoid(), "cxcywh", "xyxy")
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
        self.model = SamModel.from_pretrained("facebook/sam-vit-base").eval()
        cells = OUTLINER_SIDE // 16
        encoder, prompts = self.model.vision_encoder, self.model.prompt_encoder
        places = encoder.pos_embed.data.permute(0, 3, 1, 2)
        places = torch.nn.functional.interpolate(places, (cells, cells), mode="bicubic")
        encoder.pos_embed.data = places.permute(0, 2, 3, 1)
        encoder.patch_embed.image_size = (OUTLINER_SIDE, OUTLINER_SIDE)
        prompts.input_image_size, prompts.image_embedding_size = OUTLINER_SIDE, (cells, cells)
        self.model.config.prompt_encoder_config.image_embedding_size = cells
        encoder.bfloat16()

    def outline(self, picture: np.ndarray, marks: list[Record]) -> None:
        """Gives each mark a segmentation, unless what is found does not fit its box."""
        height, width = picture.shape[:2]
        pixels = as_input(picture, OUTLINER_SIDE, OUTLINER_SIDE).bfloat16()
        boxes = corners([mark["bbox"] for mark in marks])
        masks = self.model(
            image_embeddings=self.model.get_image_embeddings(pixels).float(),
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


def complete_folder(folder: Path, output: Path) -> None:
    coco = json.loads((folder / "instances.json").read_text())
    marks_of: dict[int, list[Record]] = {image["id"]: [] for image in coco["images"]}
    for mark in coco["annotations"]:
        marks_of[mark["image_id"]].append(mark)
    next_id = 1 + max((mark["id"] for mark in coco["annotations"]), default=0)
    detector, outliner = Detector(), Outliner()
    for image in (image for image in coco["images"] if not image.get("complete")):
        picture = cv2.imread(str(folder / "images" / image["file_name"]))
        marks = marks_of[image["id"]]
        given = corners([mark["bbox"] for mark in marks])
        for found in detector.find(picture):
            if not (box_iou(corners([found["bbox"]]), given) > 0.5).any():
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
