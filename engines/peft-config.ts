/** PEFT's adapter_config.json. Each of its fields is read, is known to change no output, or is refused. */
import * as z from 'zod';

const modules = z.union([z.string(), z.array(z.string())]).nullish();

export const peftConfigSchema = z.looseObject({
  peft_type: z.string(),
  r: z.int().min(1).max(1024).default(8),
  lora_alpha: z.number().positive().default(8),
  use_rslora: z.boolean().default(false),
  init_lora_weights: z.union([z.boolean(), z.string()]).nullish(),
  base_model_name_or_path: z.string().nullish(),
  target_modules: modules,
  exclude_modules: modules,
  layers_to_transform: z.union([z.int(), z.array(z.int())]).nullish(),
});
type PeftConfig = z.output<typeof peftConfigSchema>;

const WITHOUT_EFFECT = [
  // Notes on how it was made.
  ...['auto_mapping', 'inference_mode', 'lora_dropout', 'peft_version', 'revision', 'task_type'],
  // How PEFT finds and holds the layers.
  ...['fan_in_fan_out', 'layers_pattern', 'megatron_core', 'runtime_config'],
  // These act through further tensors, and a file with any such tensor is refused.
  ...['bias', 'ensure_weight_tying', 'modules_to_save'],
  // These belong to a start or a variant that is judged by its own field.
  ...['astra_config', 'corda_config', 'eva_config', 'loftq_config', 'lora_ga_config', 'qalora_group_size'],
];

/** Other starts, such as PiSSA's, are taken out of the base weights, which the adapter then needs changed. */
const PLAIN_STARTS = ['gaussian', 'eva', 'orthogonal', 'nora'];

/** The setting by which the adapter is, or may be, something other than W + scale·B·A with one rank and one scale. */
export function variantOf(config: PeftConfig): string | undefined {
  const { peft_type: type, init_lora_weights: start } = config;
  if (type !== 'LORA') return type;
  if (typeof start === 'string' && !PLAIN_STARTS.includes(start.toLowerCase()))
    return `init_lora_weights: ${start}`;
  const known = [...Object.keys(peftConfigSchema.shape), ...WITHOUT_EFFECT];
  return Object.keys(config).find((field) => !known.includes(field) && isSet(config[field]));
}

/** Whether PEFT would adapt this projection. It leaves out the file's weights for any other. */
export function isTargeted(name: string, config: PeftConfig): boolean {
  const { target_modules: targets, exclude_modules: excluded } = config;
  if (excluded && matches(name, excluded)) return false;
  if (!targets || targets === 'all-linear') return true;
  if (typeof targets === 'string' || targets.includes(name)) return matches(name, targets);
  const layers = [config.layers_to_transform ?? []].flat();
  return (
    matches(name, targets) && (layers.length === 0 || layers.includes(Number(/\.(\d+)\./.exec(name)?.[1])))
  );
}

/** A list holds the ends of names, and a string is a pattern for the whole name. */
function matches(name: string, wanted: string | string[]): boolean {
  if (typeof wanted !== 'string') return wanted.some((end) => name === end || name.endsWith(`.${end}`));
  try {
    return new RegExp(`^(?:${wanted})$`).test(name);
  } catch {
    // Python has syntax that JavaScript lacks.
    return false;
  }
}

function isSet(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}
