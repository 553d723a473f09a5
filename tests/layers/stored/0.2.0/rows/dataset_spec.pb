’àº¢¶
)¢&
jrow_pointers
Šÿÿÿÿÿÿÿÿÿ	
(¢%
jcol_indices
Šÿÿÿÿÿÿÿÿÿ
#¢ 
jvalues
Šÿÿÿÿÿÿÿÿÿ
¢
jdense_shape
Š
¢
jshape
útf_csr_ops.CSRMatrix.Row.Spec 