"""The fused pair loops in Triton."""

OPTIONS = {"enable_fp_fusion": True}  # for every launch: Triton warns that its default will change
