//! The losses of Shalev-Shwartz and Zhang's "Stochastic dual coordinate ascent methods for
//! regularized loss minimization", each for one example of weight 1.

use ff_tensor::{Result, invalid, require};

/// Newton's method has converged well before this.
const NEWTON_STEPS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Logistic,
    Squared,
    /// With the width of the part that is rounded off, which may be 0.
    Hinge(f64),
    Poisson,
}

fn x_log_x(x: f64) -> f64 {
    if x > 0.0 { x * x.ln() } else { 0.0 }
}

/// A root of a function that gives its value and its slope.
fn newton(start: f64, function: impl Fn(f64) -> [f64; 2]) -> f64 {
    (0..NEWTON_STEPS).fold(start, |x, _| {
        let [value, slope] = function(x);
        x - value / slope
    })
}

impl Loss {
    pub fn named(name: &str) -> Result<Loss> {
        Ok(match name {
            "logistic_loss" => Loss::Logistic,
            "squared_loss" => Loss::Squared,
            "hinge_loss" => Loss::Hinge(0.0),
            "smooth_hinge_loss" => Loss::Hinge(1.0),
            "poisson_loss" => Loss::Poisson,
            _ => return Err(invalid!("Unsupported loss type: {name}")),
        })
    }

    /// The classes 0 and 1 become -1 and 1.
    pub fn label(self, given: f32) -> Result<f64> {
        match self {
            Loss::Squared => Ok(given.into()),
            Loss::Poisson if given < 0.0 => Err(invalid!("a count has the label {given}")),
            Loss::Poisson => Ok(given.into()),
            Loss::Logistic | Loss::Hinge(_) => {
                require!(given == 0.0 || given == 1.0, "a label must be 0 or 1, not {given}")?;
                Ok(f64::from(given) * 2.0 - 1.0)
            }
        }
    }

    pub fn primal(self, prediction: f64, label: f64) -> f64 {
        let margin = prediction * label;
        match self {
            Loss::Logistic => (-margin.abs()).exp().ln_1p() - margin.min(0.0),
            Loss::Squared => (prediction - label).powi(2) / 2.0,
            Loss::Hinge(_) if margin >= 1.0 => 0.0,
            Loss::Hinge(width) if margin <= 1.0 - width => 1.0 - margin - width / 2.0,
            Loss::Hinge(width) => (1.0 - margin).powi(2) / (2.0 * width),
            Loss::Poisson => prediction.exp() - margin,
        }
    }

    /// The derivative of the primal loss by the prediction.
    pub fn slope(self, prediction: f64, label: f64) -> f64 {
        let margin = prediction * label;
        match self {
            Loss::Logistic => -label / (1.0 + margin.exp()),
            Loss::Squared => prediction - label,
            Loss::Hinge(_) if margin >= 1.0 => 0.0,
            Loss::Hinge(width) if margin <= 1.0 - width => -label,
            Loss::Hinge(width) => (prediction - label) / width,
            Loss::Poisson => prediction.exp() - label,
        }
    }

    /// The inverse of the most that the slope changes.
    pub fn smoothness(self) -> f64 {
        match self {
            Loss::Logistic => 4.0,
            Loss::Squared | Loss::Poisson => 1.0,
            Loss::Hinge(width) => width,
        }
    }

    /// The convex conjugate at `-dual`. `None` is infinite.
    pub fn conjugate(self, dual: f64, label: f64) -> Option<f64> {
        let share = dual * label;
        match self {
            Loss::Logistic => Some(x_log_x(share) + x_log_x(1.0 - share)),
            Loss::Squared => Some(dual * (dual / 2.0 - label)),
            Loss::Hinge(width) => {
                (0.0..=1.0).contains(&share).then(|| width * dual * dual / 2.0 - share)
            }
            Loss::Poisson => (dual <= label).then(|| x_log_x(label - dual) - (label - dual)),
        }
    }

    /// The best value of an example's dual variable, if each unit that is added to it moves the
    /// prediction by `reach`.
    pub fn best_dual(self, dual: f64, prediction: f64, label: f64, reach: f64) -> f64 {
        let moved = |new: f64| prediction + reach * (new - dual);
        match self {
            Loss::Squared => dual + (label - prediction - dual) / (1.0 + reach),
            Loss::Hinge(width) => {
                let free = dual + (label - prediction - width * dual) / (width + reach);
                label * (label * free).clamp(0.0, 1.0)
            }
            // The dual stays within its domain as a function of an unbounded variable.
            Loss::Logistic => {
                let dual_at = |x: f64| label * (1.0 + x.tanh()) / 2.0;
                dual_at(newton(0.0, |x| {
                    let slope = 2.0 + reach * (1.0 - x.tanh().powi(2)) / 2.0;
                    [2.0 * x + label * moved(dual_at(x)), slope]
                }))
            }
            Loss::Poisson => {
                let start = if label > dual { (label - dual).ln() } else { 0.0 };
                label - newton(start, |x| [x - moved(label - x.exp()), 1.0 + reach * x.exp()]).exp()
            }
        }
    }
}
