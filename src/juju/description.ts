/** A charm as Juju sees it: the contents of its `metadata.yaml`, `config.yaml` and `actions.yaml`. */
export interface CharmDescription {
  readonly metadata: Metadata;
  readonly config: { readonly options: Readonly<Record<string, OptionDescription>> };
  readonly actions: Readonly<Record<string, ActionDescription>>;
}

export interface Metadata {
  readonly name: string;
  readonly summary: string;
  readonly description: string;
  readonly subordinate?: boolean;
  readonly assumes?: readonly string[];
  readonly provides?: Readonly<Record<string, EndpointDescription>>;
  readonly requires?: Readonly<Record<string, EndpointDescription>>;
  readonly peers?: Readonly<Record<string, EndpointDescription>>;
  readonly "extra-bindings"?: Readonly<Record<string, null>>;
  readonly resources?: Readonly<Record<string, ResourceDescription>>;
  readonly storage?: Readonly<Record<string, StorageDescription>>;
}

export interface EndpointDescription {
  readonly interface: string;
  readonly scope?: "global" | "container";
  readonly limit?: number;
  /** Tells operators and tools that the charm works without this relation. Juju enforces nothing. */
  readonly optional?: boolean;
}

export interface ResourceDescription {
  readonly type: "file";
  readonly filename: string;
  readonly description: string;
}

export interface StorageDescription {
  readonly type: "filesystem" | "block";
  readonly description?: string;
  readonly location?: string;
  readonly "minimum-size"?: string;
  readonly multiple?: { readonly range: string };
}

export type OptionValue = string | number | boolean;

export interface OptionDescription {
  readonly type: "string" | "int" | "float" | "boolean" | "secret";
  readonly default?: OptionValue;
  readonly description: string;
}

export interface ActionDescription {
  readonly description: string;
  readonly params?: Readonly<Record<string, ParameterDescription>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: boolean;
}

export type ParameterType = "string" | "integer" | "number" | "boolean" | "array" | "object";

/** A JSON Schema. */
export interface ParameterDescription {
  readonly type: ParameterType | readonly ParameterType[];
  readonly default?: OptionValue;
  readonly description: string;
  readonly enum?: readonly OptionValue[];
  readonly items?: ParameterDescription;
  readonly properties?: Readonly<Record<string, ParameterDescription>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: boolean;
}
