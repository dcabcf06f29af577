/** What a run fixes at its start besides its settings, so that it means the same whenever and wherever it goes on. */
import type { Projection } from '../methods/adapter.js';

/** A model as a run pins it. */
export interface PinnedModel {
  /** A hub name, an absolute folder, or the name that a server knows. */
  name: string;
  /** The hub's commit, or a hash of the folder's files; empty for a model that only a server has. */
  revision: string;
}

export interface Pins {
  policies: Record<string, { model: PinnedModel; projections: Projection[]; context: number }>;
  /** By the name that the experiment gives. */
  encoders: Record<string, PinnedModel>;
  /** A hash of each file of the user's own code, by path. */
  code: Record<string, string>;
  /** A hash of the problems and gold of each split. */
  data: Record<string, string>;
  /** The rounds that the rate's schedule spans. Adding rounds later leaves it as it was. */
  scheduledRounds: number;
}
