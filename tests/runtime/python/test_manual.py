"""The manual's Python and C examples, run as the pages have them."""

import pytest
from manual_scenes import SCENES, play
from pages import PAGES, examples
from ranks import BUILD, DIED, ROOT, Ranks, run_command

# Where each C example goes in a program, and what the program then prints on each of two ranks.
C_SCENES = {
    ("library.md", "A first program"): (
        """int main(void) {
            float gradient[] = {atoi(getenv("OMPI_COMM_WORLD_RANK"))};
            size_t count = 1;
            rankfit_stream stream = NULL;
            EXAMPLE
            printf("%.1f;", gradient[0]);
        }""",
        "0.5;",
    ),
    ("library.md", "Batches"): (
        """bool load_next(int64_t *contexts, bool *mask) { *contexts = 7; return *mask = true; }
        void step(const void *contexts) { printf("%d;", (int)*(const int64_t *)contexts); }
        int main(void) {
            int64_t contexts[1] = {0}, shape[] = {1, 1};
            bool mask[1];
            rankfit_stream stream = NULL;
            rankfit_group *tensor_group;
            rankfit_batch *batch;
            rankfit_status status;
            if (rankfit_init(NULL, &tensor_group) || rankfit_batch_create(&batch)) return 1;
            EXAMPLE
            return rankfit_finalize(tensor_group), status;
        }""",
        "7;",
    ),
    ("library.md", "Progress in C"): (
        """struct batch { int count; } four = {4}, *batch;
        struct batch *next_batch(void) { printf("batch;"); return &four; }
        int main(void) {
            uint64_t epochs = 2;
            int steps = 1;
            EXAMPLE
        }""",
        "batch;batch;",
    ),
}


def each_example(language):
    found = [example for page in PAGES for example in examples(page)]
    # The last asks its process to stop, which cannot be undone.
    found.sort(key=lambda example: "stop_on_signal" in example.text)
    return pytest.mark.parametrize(
        "example",
        # One that is a file submits a job, and tests/frameworks runs it.
        [example for example in found if example.language == language and not example.file],
        ids=lambda example: f"{example.page}: {example.heading}",
    )


@pytest.fixture(scope="module")
def lone_rank():
    ranks = Ranks(1)
    yield ranks
    ranks.close()


@each_example("python")
def test_python(example, request, tmp_path):
    place = example.page, example.heading
    assert place in SCENES, "give this example a scene in manual_scenes.py"
    ranks = request.getfixturevalue("world" if SCENES[place].on_ranks else "lone_rank")
    where = {"page": example.page, "heading": example.heading, "folder": tmp_path}
    assert DIED not in ranks.run(play, text=example.text, **where)


@each_example("c")
def test_c(example, tmp_path):
    place = example.page, example.heading
    assert place in C_SCENES, "give this example a scene in C_SCENES"
    program, printed = C_SCENES[place]
    headers = "".join(f"#include <{name}.h>\n" for name in ("rankfit", "stdio", "stdlib"))
    code = example.text.replace(" ...\n", "\n")
    (tmp_path / "example.c").write_text(headers + program.replace("EXAMPLE", code))
    library = BUILD / "subprojects/runtime"
    flags = [f"-I{ROOT}/runtime/include", f"-L{library}", f"-Wl,-rpath,{library}", "-lrankfit"]
    run_command("cc", "-std=c11", "-Wall", "-Werror", "example.c", *flags, cwd=tmp_path)
    output = run_command("mpiexec", "-n", "2", "./a.out", cwd=tmp_path, RANKFIT_BACKEND="mpi")
    assert output == printed * 2
