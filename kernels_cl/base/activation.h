// The activations that are not clamps, by the formulas of cpu/kernels/activation.hpp. OpenCL's own functions may be
// 5 ulp off, or 16 for erf.

// In the order of Activation::Kind.
enum {
  NO_FUNCTION,
  LINEAR,
  LEAKY_RELU,
  ELU,
  SOFTPLUS,
  LOGISTIC,
  HARD_SIGMOID,
  TANH,
  SWISH,
  HARD_SWISH,
  GELU,
  GELU_TANH,
  ABS,
  SQUARE,
  SQRT,
  EXP
};

typedef struct {
  int kind;
  float alpha, beta;
} Function;

// NaN if x is.
INLINE float at_least(float x, float lower) { return x < lower ? lower : x; }
INLINE float at_most(float x, float upper) { return x > upper ? upper : x; }

// 2^n from n + ROUNDER, for n up to 127. It is 0 for -127.
INLINE float power_of_two(float rounded) { return as_float((as_uint(rounded) + 127) << 23); }

// e^r - 1, for |r| <= ln(2) / 2.
INLINE float small_expm1(float r) {
  return r +
         r * r * ((((0.00138825329f * r + 0.00836654473f) * r + 0.0416672006f) * r + 0.166665435f) * r + 0.49999997f);
}

// The longer functions leave inlining to the compiler, so that a build without optimisation stays small.

// e^x - less, for x <= 0. The power is 0 under -87.7.
static inline float exp_of_negative(float x, float less) {
  x = at_least(x, -88);
  const float rounded = x * M_LOG2E_F + ROUNDER;
  const float whole = rounded - ROUNDER;
  const float power = power_of_two(rounded);
  // ln 2 in two parts. The first is short, so its multiples are exact.
  return power * small_expm1((x - whole * 0.693359375f) + whole * 2.12194440e-4f) + (power - less);
}

// a / b for b from 1 to 2, with one correction of what may be 2.5 ulp off.
INLINE float divide_in_range(float a, float b) {
  const float inverse = 1 / b;
  const float estimate = a * inverse;
  return estimate + (a - estimate * b) * inverse;
}

// factor / (1 + exp(-t)). A closed gate gives 0 for -infinity too.
static inline float gate(float factor, float t) {
  const float power = exp_of_negative(-fabs(t), 0);
  return divide_in_range(t < 0 ? power : 1, 1 + power) * at_least(factor, -FLT_MAX);
}

static inline float softplus(float x) {
  const float e = exp_of_negative(-fabs(x), 0);
  const float high = ((0.00536454143f * e - 0.0300647281f) * e + 0.0792029202f) * e - 0.137536749f;
  const float fit = (((high * e + 0.191535994f) * e - 0.248571515f) * e + 0.33321321f) * e - 0.499996483f;
  return at_least(x, 0) + (e + e * e * fit);
}

static inline float scaled_tanh(float alpha, float t) {
  const float excess = exp_of_negative(-2 * fabs(t), 1);
  return divide_in_range(excess, excess + 2) * (t < 0 ? alpha : -alpha);
}

static inline float gelu(float x) {
  const float s = fmin(fabs(x), 16);
  const float high = ((-2.15543105e-06f * s + 3.14514109e-05f) * s - 0.000149748186f) * s - 0.000221242954f;
  const float fit = (((high * s + 0.007167364f) * s - 0.0525624007f) * s - 0.459188998f) * s - 1.15110695f;
  return at_least(x, 0) - s * exp2(fit * s - 1);
}

// A kind that the compiler knows leaves that function's code alone.
INLINE void apply_function(float* values, int count, Function function) {
  const float alpha = function.alpha, beta = function.beta;
#define EACH(result)           \
  FOR(i, count) {              \
    const float x = values[i]; \
    values[i] = (result);      \
  }                            \
  break
  switch (function.kind) {
    case LINEAR: EACH(alpha * x + beta);
    case LEAKY_RELU: EACH(x < 0 ? alpha * x : x);
    case ELU: EACH(x < 0 ? alpha * exp_of_negative(x, 1) : x);
    case SOFTPLUS: EACH(softplus(x));
    case LOGISTIC: EACH(gate(1, x));
    case HARD_SIGMOID: EACH(at_most(at_least(alpha * x + beta, 0), 1));
    case TANH: EACH(scaled_tanh(alpha, beta * x));
    case SWISH: EACH(gate(x, beta * x));
    case HARD_SWISH: EACH(at_least(x, -3) * (fmin(fmax(x + 3, 0), 6) * (1.0f / 6)));
    case GELU: EACH(gelu(x));
    case GELU_TANH: EACH(gate(x, x * (0.0713548163f * (x * x) + 1.59576912f)));
    case ABS: EACH(fabs(x));
    case SQUARE: EACH(x * x);
    case SQRT: EACH(sqrt(x));
    case EXP: EACH(exp(x));
    default: break;
  }
#undef EACH
}
