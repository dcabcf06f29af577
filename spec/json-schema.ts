/** The experiment file as a JSON Schema, for completion in editors. */
import * as z from 'zod';
import { writtenSchema } from './experiment.js';
import { METHODS } from './methods/index.js';
import { graphSchema } from './stages.js';

export function experimentJsonSchema(): z.core.JSONSchema.BaseSchema {
  const withOptions = Object.entries(METHODS).map(([name, { options }]) =>
    options.extend({ name: z.literal(name) }),
  );
  // Every section is optional, since a file may inherit any of them.
  const file = writtenSchema.partial().extend({
    extends: z.string().optional().describe('Another experiment file, whose settings this one inherits.'),
    data: writtenSchema.shape.data
      .partial()
      .extend({
        suite: z
          .string()
          .optional()
          .describe("More evaluation sets: one of cohort's suites by name, or a file."),
      })
      .optional()
      .meta({ description: writtenSchema.shape.data.description }),
    stages: z
      .union([z.record(z.string(), graphSchema.valueType), z.string()])
      .optional()
      .describe('A graph in place of a method: its stages by name, or a file that has them.'),
    method: z
      .union([z.enum(Object.keys(METHODS)), ...withOptions])
      .optional()
      .meta({ description: writtenSchema.shape.method.description }),
  });
  return z.toJSONSchema(file, { io: 'input', target: 'draft-7' });
}
