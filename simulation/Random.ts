import { PCGRandom } from "effect/Utils";

export interface Random {
  readonly happens: (probability: number) => boolean;
  /** Both ends included. */
  readonly between: (least: number, most: number) => number;
  readonly oneOf: <const A>(choices: readonly [A, ...Array<A>]) => A;
}

export const makeRandom = (seed: number): Random => {
  const pcg = new PCGRandom(Math.floor(seed / 2 ** 32), seed >>> 0);
  const between = (least: number, most: number): number => least + pcg.integer(most - least + 1);
  return {
    between,
    happens: (probability) => pcg.number() < probability,
    oneOf: (choices) => choices[between(0, choices.length - 1)] ?? choices[0],
  };
};
