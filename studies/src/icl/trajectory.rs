//! Several examples as one sequence: `input START output END input START output END …`.

use std::collections::{BTreeSet, HashMap};

use crate::random::Stream;
use crate::vocabulary::{END, Pair, START, Token};

/// A target on which no loss falls.
pub const IGNORED: Token = crate::vocabulary::BLANK;

/// A bijection of the output words. The default changes nothing.
#[derive(Debug, Clone, Default)]
pub struct Relabelling(HashMap<Token, Token>);

impl Relabelling {
    /// The words that a shuffle moves.
    pub fn labels_of(pairs: &[Pair]) -> Vec<Token> {
        let labels: BTreeSet<Token> = pairs
            .iter()
            .flat_map(|pair| &pair.output)
            .copied()
            .collect();
        labels.into_iter().filter(|token| *token != END).collect()
    }

    pub fn shuffle(labels: &[Token], stream: Stream) -> Self {
        let shuffled = stream.shuffled(labels.to_vec());
        Self(labels.iter().copied().zip(shuffled).collect())
    }

    pub fn apply(&self, output: &[Token]) -> Vec<Token> {
        output
            .iter()
            .map(|token| *self.0.get(token).unwrap_or(token))
            .collect()
    }
}

/// Split after the first input, so that one example alone is what an encoder-decoder takes.
#[derive(Debug, Clone, Default)]
pub struct Trajectory {
    pub first_input: Vec<Token>,
    pub rest: Vec<Token>,
    /// What should follow each token of `rest`.
    pub targets: Vec<Token>,
}

impl Trajectory {
    /// Loss falls on outputs only, and not on the first of several: nothing before it shows the labels.
    pub fn new(examples: &[&Pair], labels: &Relabelling) -> Self {
        let mut trajectory = Self::default();
        for (index, example) in examples.iter().enumerate() {
            if index == 0 {
                trajectory.first_input.clone_from(&example.input);
            } else {
                trajectory.rest.push(END);
                trajectory.rest.extend(&example.input);
                trajectory.targets.resize(trajectory.rest.len(), IGNORED);
            }
            let output = labels.apply(&example.output);
            trajectory.rest.push(START);
            trajectory
                .rest
                .extend(output.iter().take_while(|token| **token != END));
            let is_counted = index > 0 || examples.len() == 1;
            for token in output {
                trajectory
                    .targets
                    .push(if is_counted { token } else { IGNORED });
            }
        }
        trajectory
    }
}

/// The support examples and then the query, up to the start token at which decoding begins.
pub fn prompt<'a>(
    support: impl Iterator<Item = &'a Pair>,
    labels: &Relabelling,
    query: &[Token],
) -> Vec<Token> {
    let mut tokens = Vec::new();
    for pair in support {
        tokens.extend(&pair.input);
        tokens.push(START);
        tokens.extend(labels.apply(&pair.output));
    }
    tokens.extend(query);
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(input: &[Token], output: &[Token]) -> Pair {
        Pair {
            input: input.to_vec(),
            output: [output, &[END]].concat(),
        }
    }

    #[test]
    fn no_loss_falls_on_inputs_or_on_a_first_output() {
        let pairs = [
            pair(&[10, 11], &[20, 21]),
            pair(&[12], &[22]),
            pair(&[13, 14], &[23, 24]),
        ];
        let Trajectory {
            first_input,
            rest,
            targets,
        } = Trajectory::new(&pairs.each_ref(), &Relabelling::default());
        const X: Token = IGNORED;
        assert_eq!(first_input, [10, 11]);
        assert_eq!(
            rest,
            [
                START, 20, 21, END, 12, START, 22, END, 13, 14, START, 23, 24
            ]
        );
        assert_eq!(targets, [X, X, X, X, X, 22, END, X, X, X, 23, 24, END]);

        let asked = prompt(pairs[..2].iter(), &Relabelling::default(), &pairs[2].input);
        assert_eq!(
            [asked, vec![START, 23, 24]].concat(),
            [first_input, rest].concat()
        );
        assert_eq!(
            Trajectory::new(&[&pairs[0]], &Relabelling::default()).targets,
            [20, 21, END]
        );
    }

    #[test]
    fn a_shuffle_is_one_bijection_of_the_outputs_for_a_whole_trajectory() {
        // Words 2 to 9 are on both sides, and must move only on the output's.
        let pairs: Vec<Pair> = (0..30)
            .map(|n| pair(&[2 + n % 8], &[2 + n % 8, 2 + n * 3 % 8]))
            .collect();
        let examples: Vec<&Pair> = pairs.iter().collect();
        let labels = Relabelling::labels_of(&pairs);
        let plain = Trajectory::new(&examples, &Relabelling::default());
        let mut shuffles = BTreeSet::new();
        for draw in 0..20 {
            let shuffled = Trajectory::new(
                &examples,
                &Relabelling::shuffle(&labels, Stream::new("test").with(draw)),
            );
            let mut moves = BTreeSet::new();
            let mut in_output = false;
            for (before, after) in plain.rest.iter().zip(&shuffled.rest) {
                in_output &= *before != END;
                assert!(in_output || before == after);
                if in_output {
                    moves.insert((*before, *after));
                }
                in_output |= *before == START;
            }
            for (before, after) in plain.targets.iter().zip(shuffled.targets) {
                if labels.contains(before) {
                    moves.insert((*before, after));
                }
            }
            let (mut from, mut to): (Vec<Token>, Vec<Token>) = moves.iter().copied().unzip();
            from.sort();
            to.sort();
            assert!(from == labels && to == labels, "{moves:?}");
            shuffles.insert(moves);
        }
        assert!(shuffles.len() > 15);
    }
}
