import * as z from 'zod';

/** Of a policy, stage or evaluation set. No dots, which `--set` needs, and no slashes, which metrics need. */
export const nameSchema = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, 'A name is a letter followed by up to 63 letters, digits, "-" or "_"');

export const runNameSchema = z
  .string()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{N}_.=,+-]{0,127}$/u,
    'A run is named with up to 128 letters, digits and "-_.=,+", starting with a letter or digit',
  );

/** The split of the training problems. Every other split is an evaluation set. */
export const TRAIN = 'train';

/** The evaluation set of `cohort screen`, which is drawn from the training problems. */
export const SCREEN = 'screen';

/** A screen's second set: the same problems, each answered by a group, for the forecast. */
export const SCREEN_VOTES = 'votes';

/** Stands in a metric's name for the mean over the evaluation sets, as in `eval/mean/pass@1`. */
export const MEAN = 'mean';
