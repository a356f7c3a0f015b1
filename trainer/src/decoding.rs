//! Greedy decoding by one model or an ensemble, and the scoring of given outputs.

use anyhow::Result;
use sweepr_studies::ood::Step;
use sweepr_studies::vocabulary::{END, START, Token};
use tch::{Device, Kind, Tensor};

use crate::models::{Dropout, Network, Rows, as_rows, indexes};

/// An output, with its end token unless decoding was cut off, and the uncertainty at each token.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prediction {
    pub tokens: Vec<Token>,
    pub steps: Vec<Step>,
}

/// At each step, takes the token that is likeliest under the mean of the `networks`.
pub fn greedy(
    networks: &[&dyn Network],
    inputs: &Rows<'_>,
    max_steps: usize,
    device: Device,
) -> Result<Vec<Prediction>> {
    let _no_grad = tch::no_grad_guard();
    let mut decoders: Vec<_> = networks
        .iter()
        .map(|network| network.start(inputs))
        .collect();
    let mut predictions = vec![Prediction::default(); inputs.len()];
    // The example in each row of the batch, which shrinks as outputs end.
    let mut running: Vec<usize> = (0..inputs.len()).collect();
    let mut tokens = indexes(&vec![START; inputs.len()], device);
    for _ in 0..max_steps {
        let logits = decoders.iter_mut().map(|decoder| decoder.step(&tokens));
        let mixture = Mixture::of(logits);
        tokens = mixture.distribution.argmax(1, false);
        let chosen = Vec::<Token>::try_from(&tokens)?;
        let steps = mixture.uncertainty(&tokens)?;

        let mut unfinished_rows = Vec::new();
        for (row, (token, step)) in chosen.into_iter().zip(steps).enumerate() {
            let prediction = &mut predictions[running[row]];
            prediction.tokens.push(token);
            prediction.steps.push(step);
            if token != END {
                unfinished_rows.push(row as i64);
            }
        }
        if unfinished_rows.is_empty() {
            break;
        }
        if unfinished_rows.len() < running.len() {
            running = unfinished_rows
                .iter()
                .map(|row| running[*row as usize])
                .collect();
            let rows = indexes(&unfinished_rows, device);
            for decoder in &mut decoders {
                decoder.keep(&rows);
            }
            tokens = tokens.index_select(0, &rows);
        }
    }
    Ok(predictions)
}

/// The logits with which a model would predict each token of `outputs`, given those before it. [N, V]
pub fn teacher_forced(
    network: &dyn Network,
    inputs: &Rows<'_>,
    outputs: &Rows<'_>,
    dropout: &Dropout,
) -> Tensor {
    let mut prefixes = Vec::new();
    for output in outputs {
        let all_but_last = &output[..output.len().saturating_sub(1)];
        prefixes.push([&[START], all_but_last].concat());
    }
    network.forward(inputs, &as_rows(&prefixes), dropout)
}

/// The uncertainty of `outputs` under the mean of several passes, each a model with a draw of dropout.
pub fn rescore<'a>(
    passes: impl Iterator<Item = (&'a dyn Network, Dropout)>,
    inputs: &Rows<'_>,
    outputs: &Rows<'_>,
) -> Result<Vec<Vec<Step>>> {
    let _no_grad = tch::no_grad_guard();
    let logits =
        passes.map(|(network, dropout)| teacher_forced(network, inputs, outputs, &dropout));
    let mixture = Mixture::of(logits);
    let tokens = indexes(&outputs.concat(), mixture.distribution.device());
    let mut steps = mixture.uncertainty(&tokens)?.into_iter();
    let mut by_output = Vec::new();
    for output in outputs {
        by_output.push(steps.by_ref().take(output.len()).collect());
    }
    Ok(by_output)
}

/// How many outputs greedy decoding would get exactly right: those whose every token is the best after the ones before.
pub fn count_exact(network: &dyn Network, inputs: &Rows<'_>, outputs: &Rows<'_>) -> Result<usize> {
    let _no_grad = tch::no_grad_guard();
    let logits = teacher_forced(network, inputs, outputs, &Dropout::off());
    let best = Vec::<Token>::try_from(logits.argmax(1, false))?;
    let mut exact = 0;
    let mut start = 0;
    for output in outputs {
        if best[start..].starts_with(output) {
            exact += 1;
        }
        start += output.len();
    }
    Ok(exact)
}

/// The mean of some models' or passes' probabilities, not of their logits. In double precision, since most lie very near
/// 0 or 1.
struct Mixture {
    /// [N, V]
    distribution: Tensor,
    /// The mean of their own entropies, if there are several. [N]
    own_entropy: Option<Tensor>,
}

impl Mixture {
    fn of(all_logits: impl Iterator<Item = Tensor>) -> Self {
        let mut sum = Tensor::from(0.0);
        let mut entropies: Option<Tensor> = None;
        let mut count = 0.0;
        for logits in all_logits {
            let distribution = logits.softmax(1, Kind::Double);
            if count > 0.0 {
                // At the second, the sum still is the first.
                let earlier = entropies.unwrap_or_else(|| entropy(&sum));
                entropies = Some(earlier + entropy(&distribution));
            }
            sum = distribution + sum;
            count += 1.0;
        }
        Self {
            distribution: sum / count,
            own_entropy: entropies.map(|sum| sum / count),
        }
    }

    /// Of one token in each row. [N]
    fn uncertainty(&self, tokens: &Tensor) -> Result<Vec<Step>> {
        let probabilities = self.distribution.gather(1, &tokens.unsqueeze(1), false);
        let nll = Vec::<f64>::try_from(-probabilities.log().squeeze_dim(1))?;
        let entropy = Vec::<f64>::try_from(entropy(&self.distribution))?;
        let own_entropy = match &self.own_entropy {
            Some(own) => Vec::<f64>::try_from(own)?,
            None => entropy.clone(),
        };
        let mut steps = Vec::new();
        for (row, nll) in nll.into_iter().enumerate() {
            steps.push(Step {
                nll,
                entropy: entropy[row],
                mutual_information: entropy[row] - own_entropy[row],
            });
        }
        Ok(steps)
    }
}

/// [N, V] to [N]
fn entropy(distribution: &Tensor) -> Tensor {
    distribution.special_entr().sum_dim_intlist(1, false, None)
}
