// The sample of docs/getting-started-c.md that is in no example. `guide_sample MODEL` prints a dot product.

#include <stdio.h>
#include <treadle/c.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;

  treadle_load_options options;
  treadle_load_options_init(&options, sizeof options);
  options.task = TREADLE_TASK_EMBED;
  options.threads = 2;

  const char* texts[] = {"the loom", "is it warp or weft?"};
  treadle_model* model;
  const treadle_embeddings* vectors = NULL;
  if (treadle_model_load(argv[1], &options, NULL, &model) != TREADLE_OK ||
      treadle_embed(model, texts, 2, NULL, NULL, &vectors) != TREADLE_OK) {
    fprintf(stderr, "%s\n", treadle_error_message());
  } else {
    const size_t width = vectors->dimensions;
    float product = 0;
    for (size_t i = 0; i < width; ++i) product += vectors->values[i] * vectors->values[width + i];
    printf("%f\n", product);
  }
  treadle_free(vectors);
  treadle_model_free(model);
}
