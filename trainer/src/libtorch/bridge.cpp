// What tch has no binding for. Only the Rust files beside this one call it.

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/autocast_mode.h>
#include <ATen/ops/_thnn_fused_gru_cell.h>
#include <ATen/ops/_thnn_fused_gru_cell_backward.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/utils.h>

#include <memory>
#include <string>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace {

using torch::autograd::variable_list;

// Fills in one gradient for each input, and returns null or what went wrong.
using Backward = const char *(*)(void *state, at::Tensor *gradient, at::Tensor **gradients, size_t count);
using State = std::unique_ptr<void, void (*)(void *)>;

struct RustBackward : torch::autograd::Node {
    Backward backward;
    State state;

    RustBackward(Backward backward, State state) : backward(backward), state(std::move(state)) {}

    variable_list apply(variable_list &&incoming) override {
        TORCH_CHECK(state, "a graph can be walked backwards only once");
        variable_list gradients(num_outputs());
        std::vector<at::Tensor *> made(gradients.size(), nullptr);
        const char *error = backward(state.get(), &incoming[0], made.data(), made.size());
        TORCH_CHECK(!error, error);
        for (size_t index = 0; index < made.size(); ++index) {
            gradients[index] = std::move(*std::unique_ptr<at::Tensor>(made[index]));
        }
        return gradients;
    }

    void release_variables() override { state.reset(); }
};

struct Layout {
    float *first;
    size_t count;
    bool is_contiguous;
    // These stay 0 unless the tensor has two dimensions.
    size_t sizes[2];
    size_t strides[2];
};

}  // namespace

extern "C" {

// `first` stays null unless the tensor holds floats on the CPU.
void sweepr_layout(const at::Tensor *tensor, Layout *layout) noexcept {
    if (!tensor->is_cpu() || tensor->scalar_type() != at::kFloat || tensor->numel() == 0) {
        return;
    }
    layout->first = static_cast<float *>(tensor->data_ptr());
    layout->count = tensor->numel();
    layout->is_contiguous = tensor->is_contiguous();
    if (tensor->dim() == 2) {
        for (int axis = 0; axis < 2; ++axis) {
            layout->sizes[axis] = tensor->size(axis);
            layout->strides[axis] = tensor->stride(axis);
        }
    }
}

// Returns null if there is no memory for it.
at::Tensor *sweepr_empty(int64_t rows, int64_t columns) noexcept {
    try {
        return new at::Tensor(at::detail::empty_cpu({rows, columns}, at::kFloat));
    } catch (const std::exception &) {
        return nullptr;
    }
}

bool sweepr_is_recording() noexcept { return at::GradMode::is_enabled(); }

void sweepr_record(at::Tensor *output, const at::Tensor *const *inputs, size_t count, Backward backward, void *state,
                   void (*drop)(void *)) noexcept {
    variable_list variables;
    for (size_t index = 0; index < count; ++index) {
        variables.push_back(*inputs[index]);
    }
    auto *node = new RustBackward(backward, State(state, drop));
    node->set_next_edges(torch::autograd::collect_next_edges(variables));
    torch::autograd::set_history(*output, std::shared_ptr<RustBackward>(node, torch::autograd::deleteNode));
}

// Takes three tensors and makes two, or backwards takes two and makes three. Returns null or what went wrong.
const char *sweepr_cuda_gru_gates(const at::Tensor *const *given, size_t count, at::Tensor **made) noexcept {
    thread_local std::string failure;
    try {
        if (count == 3) {
            std::tie(*made[0], *made[1]) = at::_thnn_fused_gru_cell(*given[0], *given[1], *given[2]);
        } else {
            std::tie(*made[0], *made[1], *made[2], std::ignore, std::ignore) =
                at::_thnn_fused_gru_cell_backward(*given[0], *given[1], false);
        }
        return nullptr;
    } catch (const std::exception &error) {
        failure = error.what();
        return failure.c_str();
    }
}

void sweepr_set_cuda_arithmetic(bool tf32) noexcept {
    at::globalContext().setAllowTF32CuBLAS(tf32);
    at::globalContext().setDeterministicAlgorithms(true, false);
    at::globalContext().setDeterministicFillUninitializedMemory(false);
}

bool sweepr_swap_bf16(bool is_on) noexcept {
    bool was_on = at::autocast::is_autocast_enabled(at::kCUDA);
    at::autocast::set_autocast_dtype(at::kCUDA, at::kBFloat16);
    // The cache would keep the weights of an earlier step.
    at::autocast::set_autocast_cache_enabled(false);
    at::autocast::set_autocast_enabled(at::kCUDA, is_on);
    return was_on;
}

void sweepr_keep_freed_memory() noexcept {
#ifdef __GLIBC__
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
}
}
