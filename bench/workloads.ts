/** The work that both trainers are given. Every round has the same problems, so neither's order of data matters. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Workload {
  model: string;
  device: string;
  system: string;
  questions: string[];
  group: number;
  maxTokens: number;
  temperature: number;
  rank: number;
  /** So low that the rollouts keep their length from round to round. */
  learningRate: number;
  /** Timed rounds. Each trainer warms up before them. */
  rounds: number;
}

/** What one trainer made of a workload. */
export interface Timing {
  /** Of each timed round. */
  seconds: number[];
  tokensPerRound: number;
  /** Of all its processes together, in bytes. */
  peakMemory: number;
}

export const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';

export const WORKLOAD_NAMES = ['short', 'gsm8k'] as const;
export type WorkloadName = (typeof WORKLOAD_NAMES)[number];

export function workloadOf(
  name: WorkloadName,
  { data, rounds, device }: { data: string; rounds: number; device: string },
): Workload {
  const shared = {
    model: MODEL,
    device,
    system: 'Answer briefly.',
    group: 8,
    temperature: 0.7,
    rank: 8,
    learningRate: 1e-6,
    rounds,
  };
  if (name === 'short') return { ...shared, questions: sums(8), maxTokens: 20 };
  const lines = readFileSync(join(data, 'gsm8k', 'train.jsonl'), 'utf8').split('\n', 4);
  const questions = lines.map((line) => (JSON.parse(line) as { question: string }).question);
  return { ...shared, questions, maxTokens: 96 };
}

export function sums(count: number): string[] {
  return Array.from(
    { length: count },
    (_, at) => `What is ${11 + ((7 * at) % 88)} + ${13 + ((11 * at) % 86)}?`,
  );
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}
