/* The entry point of tenweft._core. python/tenweft/_core.pyi describes the module. */
#include "core.h"

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenweft._core",
                                 .m_doc = "The native layer of tenweft.", .m_size = -1};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && add_dtypes(module) && add_devices(module) && add_lock_functions(module) &&
        add_fork_functions(module) && add_tensor_type(module) && add_tensor_functions(module) &&
        add_generated_functions(module) && add_array_functions(module) &&
        add_evaluation_functions(module) && add_file_functions(module) &&
        add_output_functions(module) && add_dlpack_functions(module) &&
        add_file_info_functions(module) && add_variable_type(module) &&
        add_tokenizer_functions(module) && add_program_functions(module) &&
        add_guard_functions(module) && add_settings_functions(module) &&
        add_kernel_functions(module) && add_tuning_functions(module) &&
        add_transcriber_functions(module) && add_profile_functions(module) &&
        add_gradient_functions(module) && add_optimizer_functions(module) &&
        add_onnx_functions(module) && add_llm_functions(module) && add_folder_functions(module) &&
        add_task_functions(module) &&
        PyModule_AddStringConstant(module, "version", tnw_version()) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
