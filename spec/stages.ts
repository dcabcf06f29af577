/** A graph's stages as an experiment writes them. What each kind is comes from its definition in stages/. */
import * as z from 'zod';
import type { OutputKind } from '../methods/outputs.js';
import type { StageDefinition } from '../stages/definition.js';
import { STAGES } from '../stages/index.js';
import { listReads } from '../stages/reads.js';
import { nameSchema } from './names.js';

const [first, ...others] = STAGES.map(({ settings }) => settings);

const DEFINITIONS: Record<string, StageDefinition> = Object.fromEntries(
  STAGES.map((definition) => [definition.settings.shape.do.value, definition]),
);

const stageSchema = z.discriminatedUnion('do', [first, ...others], {
  error: `A stage is a mapping whose "do" is one of ${Object.keys(DEFINITIONS).join(', ')}`,
});

export const graphSchema = z.record(nameSchema, stageSchema);

export type Stage = z.output<typeof stageSchema>;
export type StageOf<Kind extends Stage['do']> = Extract<Stage, { do: Kind }>;
export type Graph = Record<string, Stage>;

/** A graph as a user or a method writes it, before defaults are filled in. */
export type WrittenGraph = z.input<typeof graphSchema>;

export function definitionOf(stage: Stage): StageDefinition {
  return DEFINITIONS[stage.do];
}

export function writesOf(stage: Stage): OutputKind {
  return definitionOf(stage).writes(stage);
}

/** One stage's need for another's output, under one of its keys. */
export interface Edge {
  key: string;
  stage: string;
  /** What the other stage may write. */
  kinds: OutputKind[];
}

export function readsOf(stage: Stage): Edge[] {
  return listReads(definitionOf(stage).reads(stage)).flatMap((read) => (read.from === 'stage' ? [read] : []));
}
