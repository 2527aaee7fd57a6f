"""The stock models, run as their model cards show. As a script, it answers one question with BLIP-VQA."""

import sys

import torch
from PIL import Image
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor, BlipForQuestionAnswering
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.utils import logging

logging.set_verbosity_error()
logging.disable_progress_bar()
torch.set_grad_enabled(False)


def _load(loader, name):
    try:
        return loader.from_pretrained(name, local_files_only=True)
    except OSError:
        return loader.from_pretrained(name)


def blip():
    name = "Salesforce/blip-vqa-base"
    processor, model = _load(AutoProcessor, name), _load(BlipForQuestionAnswering, name)

    def answer(path, question):
        inputs = processor(Image.open(path).convert("RGB"), question, return_tensors="pt")
        return processor.decode(model.generate(**inputs, max_new_tokens=20)[0], skip_special_tokens=True)

    answer.model = model
    return answer


def siglip():
    name = "google/siglip-base-patch16-224"
    processor, model = _load(AutoImageProcessor, name), _load(AutoModel, name).vision_model

    def encode(paths):
        batches = ([Image.open(path).convert("RGB") for path in paths[n : n + 16]] for n in range(0, len(paths), 16))
        return torch.cat([model(**processor(batch, return_tensors="pt")).pooler_output for batch in batches])

    return encode


def smolvlm(max_tokens):
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    processor, model = _load(AutoProcessor, name), _load(AutoModelForImageTextToText, name).float()

    def answer(path, question):
        turn = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
        prompt = processor.apply_chat_template(turn, add_generation_prompt=True)
        model.generate(
            **processor(text=prompt, images=[Image.open(path)], return_tensors="pt"), max_new_tokens=max_tokens
        )

    return answer


if __name__ == "__main__":
    print(blip()(*sys.argv[1:]))
