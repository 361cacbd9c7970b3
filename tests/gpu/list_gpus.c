/* Prints a line for each GPU that CUDA offers, or why there is none. */
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void)
{
    int count = 0;
    cudaError_t code = cudaGetDeviceCount(&count);

    for (int device = 0; code == cudaSuccess && device < count; device++) {
        struct cudaDeviceProp properties;

        code = cudaGetDeviceProperties(&properties, device);
        if (code == cudaSuccess)
            puts(properties.name);
    }
    if (code == cudaSuccess && count > 0)
        return 0;
    puts(cudaGetErrorString(code == cudaSuccess ? cudaErrorNoDevice : code));
    return 1;
}
