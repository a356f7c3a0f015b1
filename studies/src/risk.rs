//! Risk against coverage: how many answers are wrong, if only those with the lowest scores are given.

/// For each number of answers given, from one to all, the share of them that is wrong.
pub struct RiskCurve(Vec<f64>);

pub struct Answer {
    pub score: f64,
    pub is_wrong: bool,
}

impl RiskCurve {
    /// Tied answers come in random order, so each counts as their mean. Everything is NaN if a score is.
    pub fn measure(mut answers: Vec<Answer>) -> Self {
        if answers.is_empty() || answers.iter().any(|answer| answer.score.is_nan()) {
            return Self(vec![f64::NAN]);
        }
        answers.sort_by(|a, b| a.score.total_cmp(&b.score));
        let mut risks = Vec::new();
        let mut wrong = 0.0;
        for tied in answers.chunk_by(|a, b| a.score == b.score) {
            let share =
                tied.iter().filter(|answer| answer.is_wrong).count() as f64 / tied.len() as f64;
            for _ in tied {
                wrong += share;
                risks.push(wrong / (risks.len() + 1) as f64);
            }
        }
        Self(risks)
    }

    /// When at least so many percent of the answers are given, from 1 to 100.
    pub fn at(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }

    /// The mean over all coverages.
    pub fn area(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_as_their_mean_in_whichever_order_they_come() {
        let curve = |answers: [(f64, bool); 4]| {
            RiskCurve::measure(
                answers
                    .map(|(score, is_wrong)| Answer { score, is_wrong })
                    .into(),
            )
        };
        for first_is_wrong in [false, true] {
            let curve = curve([
                (9.0, true),
                (1.0, first_is_wrong),
                (1.0, !first_is_wrong),
                (0.0, false),
            ]);
            assert_eq!(
                [10, 50, 70, 100].map(|percent| curve.at(percent)),
                [0.0, 0.25, 1.0 / 3.0, 0.5]
            );
            assert!((curve.area() - 13.0 / 48.0).abs() < 1e-12);
        }
        assert!(curve([(f64::NAN, true); 4]).at(50).is_nan());
    }
}
