//! The functions that a `Map` applies to each element.

/// Its type is that of its operands.
#[derive(Clone, Copy, Debug, PartialEq)]
#[rustfmt::skip]
pub enum Function {
    // Of one operand.
    Abs, Acos, Acosh, Angle, Asin, Asinh, Atan, Atanh, BesselI0, BesselI0e, BesselI1, BesselI1e,
    BesselJ0, BesselJ1, BesselK0, BesselK0e, BesselK1, BesselK1e, BesselY0, BesselY1, Ceil,
    ComplexAbs, Conj, Cos, Cosh, Dawsn, Digamma, Elu, Erf, Erfc, Erfinv, Exp, Expint, Expm1, Floor,
    FresnelCos, FresnelSin, Imag, Invert, IsFinite, IsInf, IsNan, Lgamma, Log, Log1p, LogicalNot,
    Ndtri, Neg, PopulationCount, Real, Reciprocal, Relu, Relu6, Rint, Round, Rsqrt, Selu, Sigmoid,
    Sign, Sin, Sinh, Softplus, Softsign, Spence, Sqrt, Square, Tan, Tanh,
    /// To the result's type, rounding.
    Cast,
    /// To `float32`, of the weights of a layer that the model computes in their own, narrow type.
    Widen,
    /// To the result's type, which is as wide.
    Bitcast,
    /// With the slope below zero.
    LeakyRelu(f32),

    // Activations that frameworks spell as several ops.
    Gelu, GeluTanh, HardSwish, Swish,

    // Of two.
    Add, Atan2, BitwiseAnd, BitwiseOr, BitwiseXor, Complex, Div, DivNoNan, Equal, FloorDiv,
    FloorMod, Greater, GreaterEqual, Igamma, IgammaGradA, Igammac, LeftShift, Less, LessEqual,
    LogicalAnd, LogicalOr, Maximum, Minimum, Mod, Mul, MulNoNan, NextAfter, NotEqual, Polygamma,
    Pow, RandomGammaGrad, RightShift, SquaredDifference, Sub, TruncateDiv, Xdivy, Xlog1py, Xlogy,
    Zeta,

    // Derivatives, times a gradient.
    EluGrad, ReciprocalGrad, Relu6Grad, ReluGrad, RsqrtGrad, SeluGrad, SigmoidGrad, SoftplusGrad,
    SoftsignGrad, SqrtGrad, TanhGrad, LeakyReluGrad(f32),

    // StableHLO's, where TensorFlow has none, or its own differ at the edges.
    Cbrt, CountLeadingZeros, RoundHalfAway, SaturatingCast, TotalOrder, XlaAtan2, XlaDiv,
    XlaLeftShift, XlaMaximum, XlaMinimum, XlaPow, XlaRem, XlaRightShiftArithmetic,
    XlaRightShiftLogical, XlaSign,

    // Of three.
    Betainc, ClipByValue, Select,
}

impl Function {
    pub fn is_commutative(self) -> bool {
        use Function::*;
        matches!(self, Add | Mul | Maximum | Minimum | Equal | NotEqual | LogicalAnd | LogicalOr)
    }

    /// Whether a layer can apply it to its output.
    pub fn is_activation(self) -> bool {
        use Function::*;
        matches!(
            self,
            Relu | Relu6 | LeakyRelu(_) | Sigmoid | Tanh | Swish | HardSwish | Gelu | GeluTanh
        )
    }
}
