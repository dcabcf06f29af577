/** Where a set of problems comes from. */
import * as z from 'zod';

const column = z.string().min(1);
const columns = z.union([column, z.array(column).min(1)], {
  error: "Give a column's name, or a list of names",
});

const fieldsSchema = z.strictObject({
  id: column.optional().describe('The column of unique ids.'),
  problem: columns.optional().describe('The column of problems, or several to join with blank lines.'),
  gold: column.optional().describe('The column of answers or worked solutions.'),
  options: columns.optional().describe('The column that lists the options, or one column for each option.'),
  distractors: columns
    .optional()
    .describe('The column or columns of wrong answers, to list with gold as shuffled options.'),
  image: columns.optional().describe('The column or columns of images.'),
});

const value = z.union([z.string(), z.number(), z.boolean()]);

const rangeSchema = z.strictObject({
  min: z.number().optional().describe('The lowest number to keep. "Level 3" counts as 3.'),
  max: z.number().optional().describe('The highest number to keep.'),
});

const conditionSchema = z.union([value, z.array(value).min(1), rangeSchema], {
  error: 'Give a value, a list of values, or a range such as { min: 3, max: 5 }',
});

export const sourceSchema = z.strictObject({
  builtin: z.enum(['arithmetic', 'stories', 'shapes']).optional().describe('A set that cohort generates.'),
  path: z
    .string()
    .min(1)
    .optional()
    .describe('A file, a folder of shards, a pattern such as `data/*.parquet`, or an https URL.'),
  hub: z.string().min(1).optional().describe('A data set on the Hugging Face hub, such as `openai/gsm8k`.'),
  module: z
    .string()
    .min(1)
    .optional()
    .describe(
      'A TypeScript, JavaScript or Python file, or FILE:FUNCTION, that yields `limit` rows: by default 1,000.',
    ),
  options: z
    .record(z.string(), z.json())
    .optional()
    .describe("Handed to the `module`'s function as they are."),
  seed: z.int().min(0).max(999).optional().describe('Has the `module` make other rows. By default 0.'),
  subset: z.string().min(1).optional().describe('The subset (configuration) of a hub set that has several.'),
  split: z
    .string()
    .min(1)
    .optional()
    .describe('The split of a folder, a built-in set or a hub set. By default `train`.'),
  columns: z.array(column).min(1).optional().describe('Read only these columns.'),
  prepare: z
    .string()
    .min(1)
    .optional()
    .describe('A TypeScript, JavaScript or Python file, or FILE:FUNCTION, that rewrites or drops each row.'),
  shots: z
    .strictObject({
      split: z.string().min(1).describe('The split that they come from.'),
      count: z.int().min(1).max(100).describe('How many of its first rows to take.'),
    })
    .optional()
    .describe('Gives every row a column `shots`, with rows of another split for a few-shot prompt.'),
  fields: fieldsSchema
    .optional()
    .describe('Which columns to read, where their names do not say. Dots reach into nested columns.'),
  where: z
    .record(column, conditionSchema)
    .optional()
    .describe('Keep the rows whose columns have this value, one of these values, or a number in this range.'),
  holdout: z
    .number()
    .positive()
    .optional()
    .describe('Set this many problems aside for evaluation; below 1, this share of them.'),
  limit: z.int().min(1).optional().describe('Keep only the first so many problems, after any holdout.'),
});

export type Source = z.output<typeof sourceSchema>;
export type Fields = z.output<typeof fieldsSchema>;
export type Condition = z.output<typeof conditionSchema>;

/** What is wrong between the keys of a source. It is apart from the schema so that the schema can be extended. */
export function sourceFault(source: Source): string | undefined {
  const origins = [source.builtin, source.path, source.hub, source.module].filter(
    (origin) => origin !== undefined,
  );
  if (origins.length !== 1) return 'Give exactly one of `builtin`, `path`, `hub` and `module`.';
  if (source.module && source.split)
    return 'A `module` has no splits: remove `split`. An evaluation set gets rows of its own.';
  const stray = (['options', 'seed'] as const).find((key) => !source.module && source[key] !== undefined);
  if (stray) return `Only a \`module\` takes \`${stray}\`: remove it.`;
  if (source.path?.includes('://') && source.split) {
    return 'A file has no splits: remove `split`, and use `holdout` or `where` to take part of the file.';
  }
  if (source.fields?.options && source.fields.distractors) {
    return '`fields.distractors` makes the options from gold and the wrong answers: remove it or `fields.options`.';
  }
  if (source.subset && !source.hub) return 'Only a `hub` set has subsets: remove `subset`.';
  if (source.builtin && source.fields) return 'A built-in set needs no mapping: remove `fields`.';
  if (source.builtin && source.prepare) return 'A built-in set is read as it is: remove `prepare`.';
  if (source.shots && (source.builtin || source.module || source.path?.includes('://')))
    return 'Only a `hub` set or a folder has another split to take shots from: remove `shots`.';
  if (source.shots && source.shots.split === (source.split ?? 'train'))
    return 'The shots would show the answers of the rows themselves: choose another `shots.split`.';
  if (source.builtin && source.columns) return 'A built-in set is read whole: remove `columns`.';
  if (source.builtin && !['train', 'test'].includes(source.split ?? 'train')) {
    return `A built-in set has no split "${source.split}": use \`train\` or \`test\`.`;
  }
  if (source.holdout && source.holdout > 1 && !Number.isInteger(source.holdout)) {
    return '`holdout` must be a whole number of problems, or a share below 1.';
  }
  return Object.entries(source.where ?? {})
    .map(([name, condition]) => rangeFault(name, condition))
    .find((fault) => fault !== undefined);
}

function rangeFault(name: string, condition: Condition): string | undefined {
  if (typeof condition !== 'object' || Array.isArray(condition)) return undefined;
  const { min, max } = condition;
  if (min === undefined && max === undefined) return `Give \`where.${name}\` a \`min\`, a \`max\` or both.`;
  if ((min ?? -Infinity) > (max ?? Infinity))
    return `\`where.${name}\` has \`min\` above \`max\`: swap them.`;
  return undefined;
}
