// Short forms for the options of the loop and instruction passes.

#ifndef LOOPY_OPTION_KINDS_TD
#define LOOPY_OPTION_KINDS_TD

include "LoopyDialect/Transforms/PassBase.td"

class Text<string name, string flag, string help, string default = "">
    : Option<name, flag, "std::string", !if(!empty(default), "", "\"" # default # "\""), help>;
class Names<string name, string flag, string help> : ListOption<name, flag, "std::string", help>;
class Switch<string name, string flag, string help, string default = "false">
    : Option<name, flag, "bool", default, help>;

defvar within = Text<"within", "within", "The instructions to change; by default all">;

#endif
