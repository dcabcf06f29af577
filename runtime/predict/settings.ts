/** The experiment of a prediction: the run's policies answer one evaluation set, and nothing is graded. */
import type { Run } from '../../db/runs.js';
import { InputError } from '../../system/errors.js';
import type { Source } from '../../spec/data.js';
import type { Experiment } from '../../spec/experiment.js';
import { suggest } from '../../spec/faults.js';
import { reviseExperiment, type LoadedExperiment } from '../../spec/file/load.js';
import { ancestorsOf } from '../../spec/graph.js';
import { valueAt } from '../../spec/overrides.js';
import { pooledStagesOf } from '../../spec/pooling.js';
import type { Graph } from '../../spec/stages.js';
import type { TaskSettings } from '../../spec/task.js';
import type { ColumnSettings } from '../../tasks/data/every-row.js';
import { NO_NOTIFY } from '../notify.js';

export interface PredictionChoice {
  /** A file, a folder of shards or a pattern. */
  file: string;
  round: number;
  policy?: string;
  samples?: number;
  /** The column of problems, where it is not the one of training. */
  column?: string;
  /** The set of a training mixture whose columns and task the file has. */
  like?: string;
  set: string[];
  gpus?: string;
}

/** The evaluation set that stands for the whole file, until that is cut into parts. */
export const WHOLE_FILE = 'prediction';

/** Its file was written as one set, and is stored in parts. */
export function isPrediction({ written, experiment }: Run): boolean {
  return (
    valueAt(written, ['data', 'eval', WHOLE_FILE]) !== undefined && !(WHOLE_FILE in experiment.data.eval)
  );
}

/** Co-RL's pooled vote. */
const FOR_A_VOTE = { samples: 4, temperature: 0.6 };
/** One rollout has every label's probability. */
const FOR_LABELS = { samples: 1, temperature: 1 };

export function predictionSettings(
  parent: Run,
  choice: PredictionChoice,
): { loaded: LoadedExperiment; reading: ColumnSettings } {
  const { file, round, policy, column } = choice;
  const { source, task } = trainingSetOf(reviseExperiment(parent.written, choice.set).experiment, choice);
  const { samples, temperature } = task.labels ? FOR_LABELS : FOR_A_VOTE;
  const { written, experiment } = reviseExperiment(parent.written, [
    NO_NOTIFY,
    `rounds=${round}`,
    `data.eval.${WHOLE_FILE}.path=${JSON.stringify(file)}`,
    `evaluation.samples=${choice.samples ?? samples}`,
    `evaluation.sampling.temperature=${temperature}`,
    'evaluation.diversity=false',
    'metrics.encoder=none',
    'metrics.tensorboard=null',
    'metrics.wandb=null',
    ...(policy === undefined ? [] : [`evaluation.policies=${JSON.stringify([policy])}`]),
    ...choice.set,
  ]);
  const { data, evaluation } = experiment;
  return {
    loaded: {
      written,
      experiment: {
        ...experiment,
        data: { ...data, eval: { [WHOLE_FILE]: { ...data.eval[WHOLE_FILE], task } } },
        evaluation: { ...evaluation, stages: answeringGraph(evaluation.stages) },
      },
    },
    reading:
      column === undefined
        ? source
        : {
            columns: source.columns && [...source.columns, column],
            fields: { ...source.fields, problem: column },
          },
  };
}

function trainingSetOf(
  { data: { train }, task }: Experiment,
  { like }: PredictionChoice,
): { source: Source; task: TaskSettings } {
  if (!train.mix && like === undefined) return { source: train, task };
  if (!train.mix) throw new InputError('This run trained on one set, not on a mixture. Remove --like.');
  const names = Object.keys(train.mix);
  if (like === undefined) {
    throw new InputError(
      `This run trained on a mixture. Say which of its sets the file is like: --like ${names.join(', or ')}.`,
    );
  }
  if (!names.includes(like))
    throw new InputError(`No training set is named "${like}". ${suggest(like, names)}`);
  return train.mix[like];
}

/** The stages that vote, and the drafts that they read. */
function answeringGraph(evaluation: Graph): Graph {
  const needed = pooledStagesOf(evaluation).flatMap((stage) => [stage, ...ancestorsOf(evaluation, stage)]);
  return Object.fromEntries(Object.entries(evaluation).filter(([name]) => needed.includes(name)));
}
