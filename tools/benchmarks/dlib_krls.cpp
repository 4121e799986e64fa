// dlib's KRLS behind a C interface: predict, then train, for each row.
#include <dlib/svm/krls.h>
#include <dlib/svm/kernel.h>

using Sample = dlib::matrix<double, 8, 1>;
using Kernel = dlib::radial_basis_kernel<Sample>;
using Filter = dlib::krls<Kernel>;

extern "C" Filter* create(double width, double threshold, long budget) {
    return new Filter(Kernel(0.5 / (width * width)), threshold, budget);
}

extern "C" void run(Filter* filter, const double* x, const double* y, double* predictions, long rows) {
    for (long t = 0; t < rows; t++) {
        const Sample sample = dlib::mat(x + 8 * t, 8);
        predictions[t] = (*filter)(sample);
        filter->train(sample, y[t]);
    }
}
