import type { TopologyName } from './stage.js';

/** A keyhold that is wrong on purpose, to show that the checker can fail. */
export interface Mutant {
  topology: TopologyName;
  /** The only server fault to inject, in place of the whole schedule. */
  fault?: string;
  /** The client option of that name. */
  replicas?: number;
  /** A change to one of core's source files, made in the workers' bundle only. */
  patch?: { file: RegExp; find: RegExp; replacement: string };
}

export const MUTANTS = {
  'no-replica-confirmation': { topology: 'cluster', fault: 'cut off and kill primary', replicas: 0 },
  'no-local-deadline': {
    topology: 'single',
    patch: { file: /base\/time\.ts$/, find: /function safeDeadline\(.*\{/, replacement: '$& return Infinity;' },
  },
} satisfies Record<string, Mutant>;

export type MutantName = keyof typeof MUTANTS;
