"""Why FuseOps, the region passes, FoldConstant and ConvertLayout stopped where they did. Start at `pass_report`."""
